"""Carry a student's answers and cells from their copy of a lesson into its next edition."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from decodelib.copies.names import Names
from decodelib.copies.stamps import cell_id

LEAST_LIKENESS = 0.5  # for a rewritten cell to count as the same one
REWRITTEN = "*You edited the next cell, and the lesson has since changed it. This is your version.*"
RESTORED = "# From the earlier lesson, because your next cell uses it."
PLAIN_OUTPUTS = {"text/plain", "image/png", "image/jpeg"}


@dataclass
class Merged:
    cells: list[NotebookNode] = field(default_factory=list)
    carried: Counter[str] = field(default_factory=Counter)  # how many of each kind of work


def merge(old: list[NotebookNode], handed_out: set[str], new: list[NotebookNode]) -> Merged:
    """`handed_out` has the ids of the cells that `old` began with."""
    ours = handed_out | {cell.id for cell in new}
    is_ours = [cell_id(cell.source) in {*ours, cell.get("id")} for cell in old]
    last_of_ours = max((i for i, cell in enumerate(old) if is_ours[i]), default=len(old))
    merged = Merged()
    replacing: dict[int, int] = {}  # a place in the new lesson -> the old cell that takes it
    following: dict[int, list[int]] = defaultdict(list)  # or those that come after it
    place = -1
    for index, cell in enumerate(old):
        same = same_cell(cell, new)
        is_edited = not is_ours[index] and cell.get("id") in ours
        if same is not None:
            place = same
        elif is_ours[index] or is_edited:
            place = likest_cell(cell, new, otherwise=place)
        if index == last_of_ours:  # what the student added at the end stays at the end
            place = len(new) - 1
        if is_ours[index] or not (cell.source.strip() or cell.get("attachments")):
            continue
        if same is not None and same not in replacing and not following[same]:
            replacing[same] = index
            merged.carried["answer" if is_exercise(new[same]) else "edited cell"] += 1
        else:
            following[place].append(index)
            merged.carried["edited cell" if is_edited else "added cell"] += 1

    names = Names(old)

    def carry(index: int, into: NotebookNode | None = None) -> None:
        for source in names.restore_for(index):
            merged.cells.append(new_code_cell(f"{RESTORED}\n{source}"))
        if into is None and old[index].get("id") in handed_out:
            merged.cells.append(new_markdown_cell(REWRITTEN))
        merged.cells.append(carried(old[index], into))

    for place in range(-1, len(new)):
        if place in replacing:
            carry(replacing[place], into=new[place])
        elif place >= 0:
            names.define(new[place])
            merged.cells.append(new[place])
        for index in following[place]:
            carry(index)
    return merged


def is_exercise(cell: NotebookNode) -> bool:
    return "exercise" in cell.metadata.get("tags", [])


def functions(cell: NotebookNode) -> list[str]:
    return re.findall(r"^def (\w+)", cell.source, re.MULTILINE) if cell.cell_type == "code" else []


def same_cell(cell: NotebookNode, new: list[NotebookNode]) -> int | None:
    """Where the new lesson has the very cell that this began as, or the same exercise."""
    for place, other in enumerate(new):
        is_answer = is_exercise(other) and set(functions(other)) & set(functions(cell))
        if is_answer or other.id in (cell.get("id"), cell_id(cell.source)):
            return place
    return None


def likest_cell(cell: NotebookNode, new: list[NotebookNode], otherwise: int) -> int:
    matcher = SequenceMatcher(b=re.findall(r"\w+", cell.source), autojunk=False)
    best, place = LEAST_LIKENESS, otherwise
    for index, other in enumerate(new):
        matcher.set_seq1(re.findall(r"\w+", other.source))
        is_possible = other.cell_type == cell.cell_type and matcher.quick_ratio() > best
        if is_possible and (likeness := matcher.ratio()) > best:
            best, place = likeness, index
    return place


def carried(cell: NotebookNode, into: NotebookNode | None) -> NotebookNode:
    """The student's cell, under the id of the one that it replaces, or else under a fresh one."""
    identity = into or new_code_cell()
    copy = NotebookNode(cell, id=identity.id, metadata=identity.metadata | cell.metadata)
    if copy.cell_type == "code":
        # The result will be signed as trusted, so keep no output that could hold a script.
        copy.outputs = [plain(output) for output in cell.outputs if has_plain_form(output)]
    return copy


def has_plain_form(output: NotebookNode) -> bool:
    return "data" not in output or bool(PLAIN_OUTPUTS & output.data.keys())


def plain(output: NotebookNode) -> NotebookNode:
    if "data" not in output:
        return output
    data = NotebookNode({kind: output.data[kind] for kind in PLAIN_OUTPUTS & output.data.keys()})
    return NotebookNode(output, data=data)
