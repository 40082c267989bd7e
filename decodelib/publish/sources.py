"""Reads lesson sources: Python files in which `# %%` begins each cell.

A cell's tag says what it is:

    exercise  a function with a BEGIN SOLUTION ... END SOLUTION region
    check     calls check() on it; a BEGIN HIDDEN TESTS ... END HIDDEN TESTS region is not shown
    hint      Markdown; becomes a folded hint, and outside projects/ the folded solution too
    given     is copied into the homework as well
    reveal    Markdown; the answer to a Predict, folded, as is the saved output above it
    claims    asserts what the prose says about the outputs; only the solved notebook has it
"""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

from decodelib.teach.lessons import in_order
from decodelib.teach.solutions import SOLUTION

HIDDEN = re.compile(r"^ *### BEGIN HIDDEN TESTS\n.*?^ *### END HIDDEN TESTS$", re.S | re.M)
CHECK_CALL = re.compile(r"(?<![\w.])check\(\s*(\w+)(?=\s*[,)])")
MARK = re.compile(r"###\s*(BEGIN|END)|#\s*(BEGIN|END)\s+(SOLUTION|HIDDEN)", re.IGNORECASE)
KINDS = {"exercise": "code", "check": "code", "claims": "code"}
KINDS |= {"hint": "markdown", "reveal": "markdown"}


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def text_of(source: Path) -> str:
    try:
        return source.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{source} is not UTF-8 text. Save it again as UTF-8.") from None


def find_sources(folder: Path, beginnings: Sequence[str] = ()) -> list[Path]:
    """The files that have cells, and so not the modules that they import."""
    named = (
        each for each in in_order(folder, ".py") if each.name.startswith(tuple(beginnings) or "")
    )
    found = [each for each in named if re.search("^# %%", text_of(each), re.MULTILINE)]
    if not found:
        wanted = f" whose name begins with {' or '.join(beginnings)}" if beginnings else ""
        raise ValueError(f"{folder} has no lesson{wanted}: a .py file with cells marked # %%.")
    if len({each.stem for each in found}) < len(found):
        raise ValueError(f"In {folder}, a project and a lesson have the same name.")
    return found


def read_cells(source: Path) -> list[NotebookNode]:
    """With only their tags as metadata. A source that could give an answer away is refused."""
    cells = [c for c in jupytext.reads(text_of(source), "py:percent").cells if c.source.strip()]
    if not cells:
        raise ValueError(f"{source} has only empty cells.")
    for index, cell in enumerate(cells):
        cell.metadata = nbformat.from_dict({"tags": tags(cell)} if tags(cell) else {})
        cell.source = re.sub(r"(?m)^( *###.*?) +$", r"\1", cell.source)
        if fault := fault_of(cell, cells[:index], cells[index + 1 :]):
            raise ValueError(f"{source}: the cell that begins {cell.source[:40]!r} {fault}.")
    return cells


def fault_of(cell: NotebookNode, before: list[NotebookNode], after: list[NotebookNode]) -> str:
    own = tags(cell)
    if not before and not (cell.cell_type == "markdown" and cell.source.startswith("# ")):
        return "comes first, and so must be Markdown with a title: # # My lesson"
    for tag in own:
        near = get_close_matches(tag, [*KINDS, "given"], n=1, cutoff=0.8)
        if near and near != [tag]:
            return f"has the tag {tag}. Was that meant to be {near[0]}"
        if KINDS.get(tag, cell.cell_type) != cell.cell_type:
            return f"is tagged {tag}, and so must be {KINDS[tag]}"
    region = SOLUTION if "exercise" in own else HIDDEN if "check" in own else None
    outside = region.sub("", cell.source) if region else cell.source
    if cell.cell_type == "code" and MARK.search(outside):
        return (
            "has a ### BEGIN or END line that is misspelled, or lacks its partner or its cell's tag"
        )
    if "exercise" in own and not SOLUTION.search(cell.source):
        return "needs ### BEGIN SOLUTION and ### END SOLUTION around its answer"
    if "exercise" in own and not (after and "check" in tags(after[0])):
        return "must be followed by a cell with the tag check"
    if "check" in own:
        named, calls = CHECK_CALL.findall(cell.source), re.findall(r"\bcheck\(", cell.source)
        if "exercise" not in tags(before[-1]) or not named or len(named) != len(calls):
            return "must follow an exercise, and give check its name each time: check(name, ...)"
    return ""
