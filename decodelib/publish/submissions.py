"""Turns what a student handed in into the notebook that was set, with their work in it."""

import copy
import re
from collections import defaultdict
from pathlib import Path

import nbformat
from nbformat import NotebookNode


def cell_name(cell: NotebookNode) -> str | None:
    return cell.metadata.get("nbgrader", {}).get("grade_id")


def is_answer(cell: NotebookNode) -> bool:
    return cell.metadata.get("nbgrader", {}).get("solution", False)


def defines(cell: NotebookNode, name: str | None) -> bool:
    pattern = rf"^(def|class) {re.escape(name or '')}\b"
    return cell.cell_type == "code" and bool(re.search(pattern, cell.source, re.MULTILINE))


def read_notebook(path: Path) -> NotebookNode | None:
    try:
        notebook = nbformat.reads(path.read_text("utf-8-sig"), 4)
        return notebook if all(isinstance(cell.source, str) for cell in notebook.cells) else None
    except (ValueError, AttributeError, TypeError, nbformat.ValidationError):
        return None


def choose_file(
    folder: Path, name: str, blank: NotebookNode, notes: list[str]
) -> NotebookNode | None:
    """The newest notebook that is this one, whatever a browser or a student has called it."""
    answers, fitting = [cell_name(cell) for cell in blank.cells if is_answer(cell)], {}
    for path in sorted(folder.glob("*.ipynb*")):
        if not path.is_file():
            continue
        if (notebook := read_notebook(path)) is None:
            notes.append(f"{path.name} cannot be read as a notebook.")
        elif any(cell_name(c) == a or defines(c, a) for c in notebook.cells for a in answers):
            fitting[path] = notebook
        elif path.name == name:
            notes.append(f"{name} has none of this assignment's exercises.")
    if not fitting:
        return None
    # Unpacking can give all files one time. Then "x (2)" is later than "x (1)", and that than "x".
    newest = max(fitting, key=lambda p: (p.stat().st_mtime // 2, len(p.name), p.name))
    if others := [path.name for path in fitting if path != newest]:
        notes.append(f"Took {newest.name} as the newest, and not {', '.join(others)}.")
    elif newest.name != name:
        notes.append(f"Took {newest.name} for {name}.")
    return fitting[newest]


def rebuilt(handed_in: NotebookNode, blank: NotebookNode, notes: list[str]) -> NotebookNode:
    """`blank`'s cells, with the student's answers, and their own cells where they had them."""
    set_cells = {cell_name(cell): cell for cell in blank.cells if cell_name(cell)}
    copies: dict[str | None, list[NotebookNode]] = defaultdict(list)
    own: dict[str | None, list[NotebookNode]] = defaultdict(list)  # by the set cell before them
    latest, plain = None, [cell.source for cell in blank.cells if not cell_name(cell)]
    for cell in handed_in.cells:
        if cell_name(cell) in set_cells:
            latest = cell_name(cell)
            copies[latest].append(cell)
        elif cell.source not in plain:
            own[latest].append(cell)

    cells: list[NotebookNode] = []
    for cell in copy.deepcopy(blank.cells):
        name = cell_name(cell)
        if is_answer(cell):
            *earlier, cell.source = attempts(cell, copies[name], own, notes)
            cells += [plain_cell(cell.cell_type, text) for text in earlier]
        elif name and cell.cell_type == "code":
            if not copies[name]:
                notes.append(f"The cell {name} was missing, and has been put back.")
            elif any(each.source.strip() != cell.source.strip() for each in copies[name]):
                notes.append(f"The locked cell {name} had been changed, and has been put back.")
        cells.append(cell)
        if name:
            cells += [plain_cell(each.cell_type, each.source) for each in own.pop(name, [])]
    first = [plain_cell(each.cell_type, each.source) for each in own[None]]
    for number, cell in enumerate(first + cells):
        cell.id = f"cell-{number}"  # the same each time, so that an unchanged one is recognised
    return nbformat.v4.new_notebook(cells=first + cells, metadata=blank.metadata)


def attempts(
    blank: NotebookNode,
    copies: list[NotebookNode],
    own: dict[str | None, list[NotebookNode]],
    notes: list[str],
) -> list[str]:
    """What was written for one exercise, in order. As when a notebook is run, the last counts."""
    name = cell_name(blank)
    written = [cell.source for cell in copies if cell.source.strip() not in ("", blank.source)]
    if len(copies) > 1:
        notes.append(f"The answer {name} is there {len(copies)} times. The last attempt counts.")
    if not written:
        mine = (cell for cells in own.values() for cell in cells if defines(cell, name))
        if written := [cell.source for cell in mine]:
            notes.append(f"The answer {name} was found in another cell.")
        elif not copies:
            notes.append(f"The answer {name} is missing.")
    return written or [blank.source]


def plain_cell(kind: str, text: str) -> NotebookNode:
    return (nbformat.v4.new_code_cell if kind == "code" else nbformat.v4.new_markdown_cell)(text)
