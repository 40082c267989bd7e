"""Carry a student's answers and cells from their copy of a lesson into its next edition."""

from collections import Counter
from dataclasses import dataclass, field

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from decodelib.copies.names import Names, usage_of
from decodelib.copies.placing import functions, is_exercise, place_work

REWRITTEN = "*You edited the next cell, and the lesson has since changed it. This is your version.*"
RESTORED = "# From your earlier copy, because your next cell uses it."
ANSWERED = "# You have written this function in a cell above."
CLASH = "*The lesson now has its own `{}`. Give yours another name, here and wherever you use it.*"
PLAIN_OUTPUTS = {"text/plain", "image/png", "image/jpeg"}


@dataclass
class Merged:
    cells: list[NotebookNode] = field(default_factory=list)
    carried: Counter[str] = field(default_factory=Counter)  # how many of each kind of work
    clashes: set[str] = field(default_factory=set)  # the student's names that the lesson has taken


def merge(old: list[NotebookNode], handed_out: set[str], new: list[NotebookNode]) -> Merged:
    """`handed_out` has the ids of the cells that `old` began with."""
    plan, names = place_work(old, handed_out, new), Names(old)
    merged, written = Merged(carried=plan.kinds), set[str]()
    lessons_own = [
        cell for i, cell in enumerate(old) if i in plan.untouched or cell.id in handed_out
    ]
    newly_taken = defined_by(new) - defined_by(lessons_own) - plan.exercises

    def carry(index: int, into: NotebookNode | None = None) -> None:
        cell = old[index]
        for source in names.restore_for(index):
            merged.cells.append(new_code_cell(f"{RESTORED}\n{source}"))
        if into is None and cell.id in handed_out:
            merged.cells.append(new_markdown_cell(REWRITTEN))
        # Importing what the lesson now imports too is no clash.
        assigned = {name for name, line in usage_of(cell).defines.items() if line is None}
        if clashes := assigned & newly_taken - merged.clashes:
            merged.cells.append(new_markdown_cell(CLASH.format("`, `".join(sorted(clashes)))))
            merged.clashes |= clashes
        merged.cells.append(carried(cell, into))
        written.update(functions(cell))

    for place in range(-1, len(new)):
        if place in plan.replacing:
            carry(plan.replacing[place], into=new[place])
        elif place >= 0:
            cell = new[place]
            if is_exercise(cell) and written & plan.deleted_blanks & set(functions(cell)):
                cell = NotebookNode(cell, source=ANSWERED)  # a blank here would undo the answer
            names.define(cell)
            merged.cells.append(cell)
        for index in plan.following[place]:
            carry(index)
    return merged


def defined_by(cells: list[NotebookNode]) -> set[str]:
    return {name for cell in cells for name in usage_of(cell).defines}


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
