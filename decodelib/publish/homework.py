"""A lesson's exercises as an nbgrader assignment: solutions marked, no hints, a point each."""

import re
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from decodelib.publish.editions import graded, notebook_of
from decodelib.publish.sources import CHECK_CALL, read_cells, tags
from decodelib.teach.solutions import STANDARD_IMPORTS


def homework(source: Path) -> NotebookNode | None:
    """None for a lesson with no exercise."""
    cells = read_cells(source)
    title = cells[0].source.splitlines()[0].removeprefix("# ")
    chosen = [
        graded_cell(nbformat.v4.new_markdown_cell(f"# Homework: {title}"), "title"),
        graded_cell(nbformat.v4.new_code_cell(STANDARD_IMPORTS), "imports"),
    ]
    if not any("exercise" in tags(cell) for cell in cells):
        return None
    for index, cell in enumerate(cells):
        if "given" in tags(cell):
            chosen.append(graded_cell(cell, f"given_{index}"))
        elif "exercise" in tags(cell):  # its task stands before it, and its check after it
            check = cells[index + 1]
            name = CHECK_CALL.findall(check.source)[0]
            if task := task_before(cells[1:index]):
                chosen.append(graded_cell(nbformat.v4.new_markdown_cell(task), f"{name}_task"))
            chosen += [
                graded_cell(cell, name, solution=True, locked=False),
                graded_cell(standing_alone(check), f"{name}_check", grade=True, points=1),
            ]
    return notebook_of(chosen)


def task_before(cells: list[NotebookNode]) -> str:
    """The prose at the end of these cells, back as far as a heading."""
    parts = []
    for cell in reversed(cells):
        if cell.cell_type != "markdown" or tags(cell):
            break
        parts.append(cell.source)
        if cell.source.startswith("#"):
            break
    return "\n\n".join(reversed(parts))


def standing_alone(check: NotebookNode) -> NotebookNode:
    """A test that no name of the student's can replace, and that replaces none of theirs."""
    named = re.sub(r"\bcheck\((\w+)\)", r'check(\1, cases="\1")', check.source)
    calls = re.sub(r"(?<![\w.\"'])(check|Case)\(", r"decodelib.teach.\1(", graded(named))
    return nbformat.v4.new_code_cell(f"import decodelib.teach\n\n{calls}")


def graded_cell(cell: NotebookNode, name: str, **role: Any) -> NotebookNode:
    plain = {"grade": False, "solution": False, "task": False, "locked": True, "schema_version": 3}
    metadata = {"nbgrader": plain | {"grade_id": name} | role}
    return nbformat.from_dict({**cell, "metadata": metadata})
