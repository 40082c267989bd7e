"""One lesson source, three notebooks: the student's, the solved one, and the homework.

Cell tags in a source say what each cell is:

    exercise  a function with a BEGIN SOLUTION ... END SOLUTION region
    check     calls check() on it
    hint      Markdown; becomes a folded hint, followed by the folded solution
    reveal    Markdown; the answer to a Predict, folded, as is the saved output above it
    claims    asserts what the prose says about the outputs; only the solved notebook has it
"""

import hashlib
import re
from pathlib import Path
from typing import Any, Literal

import jupytext
import nbformat
from nbformat import NotebookNode

Edition = Literal["student", "solved"]
SOLUTION = re.compile(
    r"^( *)### BEGIN SOLUTION\n(.*?)^ *### END SOLUTION$", re.DOTALL | re.MULTILINE
)
METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def notebook_of(cells: list[NotebookNode]) -> NotebookNode:
    """Cell ids come from the content, so that editing one cell leaves the others' ids alone."""
    seen: dict[str, int] = {}
    for cell in cells:
        seen[cell.source] = seen.get(cell.source, 0) + 1
        cell.id = hashlib.sha256(f"{seen[cell.source]}{cell.source}".encode()).hexdigest()[:8]
    return nbformat.v4.new_notebook(cells=cells, metadata=METADATA)


def lesson(source: Path, edition: Edition) -> NotebookNode:
    """The lesson's notebook, not yet run."""
    cells: list[NotebookNode] = []
    solution = ""
    for cell in jupytext.read(source).cells:
        cell.metadata = nbformat.from_dict({"tags": tags(cell)} if tags(cell) else {})
        if "exercise" in tags(cell):
            solution = SOLUTION.sub(lambda match: match[2].rstrip("\n"), cell.source)
            blank = SOLUTION.sub(r"\1raise NotImplementedError  # your code goes here", cell.source)
            cell.source = solution if edition == "solved" else blank
        elif "check" in tags(cell) and edition == "solved":
            cell.source = graded(cell.source)
        elif "hint" in tags(cell):
            listing = f"```python\n{solution}\n```"
            cell.source = f"{folded('Hint', cell.source)}\n\n{folded('Solution', listing)}"
        elif "reveal" in tags(cell):
            cell.source = folded("Reveal", cell.source)
            cells[-1].metadata["jupyter"] = {"outputs_hidden": True}  # until the cell is run
        elif "claims" in tags(cell) and edition == "student":
            continue
        cell.metadata["slideshow"] = {"slide_type": slide_type(cell)}
        cells.append(cell)
    return notebook_of(cells)


def graded(check_call: str) -> str:
    return re.sub(r"^check\((\w+)\)", r"check(\1, graded=True)", check_call, flags=re.MULTILINE)


def slide_type(cell: NotebookNode) -> str:
    """A heading opens a slide. Each piece of code gets its own, and then what it means."""
    if "hint" in tags(cell):
        return "skip"
    if cell.cell_type == "markdown":
        return "slide" if cell.source.startswith("#") else "fragment"
    return "fragment" if {"exercise", "check"} & set(tags(cell)) else "subslide"


def homework(source: Path) -> NotebookNode:
    """The lesson's exercises as an nbgrader source: solutions marked, no hints, a point each."""
    cells = jupytext.read(source).cells
    title = cells[0].source.splitlines()[0].removeprefix("# ")
    chosen = [
        graded_cell(nbformat.v4.new_markdown_cell(f"# Homework: {title}"), "title"),
        graded_cell(nbformat.v4.new_code_cell(HOMEWORK_IMPORTS), "imports"),
    ]
    for index, cell in enumerate(cells):
        if "exercise" in tags(cell):  # its task stands before it, and its check after it
            task, check = cells[index - 1], cells[index + 1]
            name = check.source.removeprefix("check(").removesuffix(")")
            check.source = graded(check.source)
            chosen += [
                graded_cell(task, f"{name}_task"),
                graded_cell(cell, name, solution=True, locked=False),
                graded_cell(check, f"{name}_check", grade=True, points=1),
            ]
    return notebook_of(chosen)


HOMEWORK_IMPORTS = """import math

import torch

import decodelib as dl
from decodelib.teach.checking import check"""


def graded_cell(cell: NotebookNode, name: str, **role: Any) -> NotebookNode:
    plain = {"grade": False, "solution": False, "task": False, "locked": True, "schema_version": 3}
    cell.metadata = nbformat.from_dict({"nbgrader": plain | {"grade_id": name} | role})
    return cell
