"""One lesson source, two notebooks: the student's, and the solved one that tests it."""

from pathlib import Path
from typing import Literal

import nbformat
from nbformat import NotebookNode

from decodelib.copies.stamps import cell_id
from decodelib.publish.sources import CHECK_CALL, HIDDEN, read_cells, tags
from decodelib.teach.lessons import PROJECTS
from decodelib.teach.solutions import SOLUTION, without_marks

Edition = Literal["student", "solved"]
METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def notebook_of(cells: list[NotebookNode]) -> NotebookNode:
    """Cell ids come from the content, so that editing one cell leaves the others' ids alone."""
    seen: dict[str, int] = {}
    for cell in cells:
        seen[cell.source] = seen.get(cell.source, 0) + 1
        cell.id = cell_id(cell.source, seen[cell.source])
    return nbformat.v4.new_notebook(cells=cells, metadata=METADATA)


def lesson(source: Path, edition: Edition) -> NotebookNode:
    """The lesson's notebook, not yet run."""
    cells: list[NotebookNode] = []
    solution = ""
    for cell in read_cells(source):
        if "exercise" in tags(cell):
            solution = without_marks(cell.source)
            blank = SOLUTION.sub(r"\1raise NotImplementedError  # your code goes here", cell.source)
            cell.source = solution if edition == "solved" else blank
        elif "check" in tags(cell):
            shown = HIDDEN.sub("", cell.source).rstrip()
            cell.source = graded(cell.source) if edition == "solved" else shown
        elif "hint" in tags(cell):
            cell.source = folded("Hint", cell.source)
            if source.parent.name != PROJECTS:
                cell.source += "\n\n" + folded("Solution", f"```python\n{solution}\n```")
        elif "reveal" in tags(cell):
            cell.source = folded("Reveal", cell.source)
            cells[-1].metadata["jupyter"] = {"outputs_hidden": True}  # until the cell is run
        elif "claims" in tags(cell) and edition == "student":
            continue
        cell.metadata["slideshow"] = {"slide_type": slide_type(cell)}
        cells.append(cell)
    return notebook_of(cells)


def graded(calls: str) -> str:
    return CHECK_CALL.sub(r"check(\1, graded=True", calls.replace(", graded=True", ""))


def slide_type(cell: NotebookNode) -> str:
    """A heading opens a slide. Each piece of code gets its own, and then what it means."""
    if "hint" in tags(cell):
        return "skip"
    if cell.cell_type == "markdown":
        return "slide" if cell.source.startswith("#") else "fragment"
    return "fragment" if {"exercise", "check"} & set(tags(cell)) else "subslide"
