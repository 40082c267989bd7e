"""Tell a student's work from the lesson's own cells, and find its place in the new edition."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from nbformat import NotebookNode

from decodelib.copies.stamps import cell_id

LEAST_LIKENESS = 0.5  # for a rewritten cell to count as the same one


@dataclass
class Plan:
    """An index is of an old cell, and a place is that of a new one."""

    untouched: set[int]  # the indexes of the lesson's own cells
    exercises: set[str]  # the functions that the old lesson asked for
    deleted_blanks: set[str]  # those of them whose blank cell is gone
    replacing: dict[int, int] = field(default_factory=dict)  # a place -> the index that takes it
    following: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    kinds: Counter[str] = field(default_factory=Counter)


def place_work(old: list[NotebookNode], handed_out: set[str], new: list[NotebookNode]) -> Plan:
    ours = handed_out | {cell.id for cell in new}
    untouched = untouched_cells(old, ours, new)
    exercises = {name for cell in old for name in re.findall(r"^check\((\w+)", cell.source, re.M)}
    exercises |= {name for cell in old if is_exercise(cell) for name in functions(cell)[:1]}
    blanks = {name for index in untouched for name in functions(old[index])}
    plan, place = Plan(untouched, exercises, exercises - blanks), -1
    for index, cell in enumerate(old):
        is_edited = index not in untouched and cell.id in ours
        # While its blank is still there, a function in a cell of the student's own stays put.
        open_to_it = exercises if index in untouched else plan.deleted_blanks
        same = same_cell(cell, new, index in untouched, open_to_it)
        if same is not None:
            place = same
        elif index in untouched or is_edited:
            place = likest_cell(cell, new, otherwise=place)
        if index == max(untouched, default=None):  # what was added at the end stays at the end
            place = len(new) - 1
        if index in untouched or not (cell.source.strip() or cell.get("attachments")):
            continue
        if same is not None and same not in plan.replacing and not plan.following[same]:
            plan.replacing[same] = index
            plan.kinds["answer" if is_exercise(new[same]) else "edited cell"] += 1
        else:
            plan.following[place].append(index)
            plan.kinds["edited cell" if is_edited else "added cell"] += 1
    return plan


def untouched_cells(old: list[NotebookNode], ours: set[str], new: list[NotebookNode]) -> set[int]:
    """A cell's text gives its id. A further copy, or one of another type, is the student's."""
    types, found = {cell.id: cell.cell_type for cell in new}, set()
    seen: Counter[str] = Counter()
    # Those that still have a lesson's id come first, and so count as the originals.
    for index, cell in sorted(enumerate(old), key=lambda pair: pair[1].id not in ours):
        seen[cell.source] += 1
        own_id = cell_id(cell.source, seen[cell.source])
        if own_id in (*ours, cell.id) and types.get(own_id, cell.cell_type) == cell.cell_type:
            found.add(index)
    return found


def is_exercise(cell: NotebookNode) -> bool:
    return "exercise" in cell.metadata.get("tags", [])


def functions(cell: NotebookNode) -> list[str]:
    return re.findall(r"^def (\w+)", cell.source, re.MULTILINE) if cell.cell_type == "code" else []


def same_cell(
    cell: NotebookNode, new: list[NotebookNode], is_untouched: bool, exercises: set[str]
) -> int | None:
    """Where the new lesson has the very cell that this began as, or one of these exercises."""
    began_as = cell_id(cell.source) if is_untouched else cell.id
    answers = exercises.intersection(functions(cell))
    for place, other in enumerate(new):
        if other.id == began_as or (is_exercise(other) and answers.intersection(functions(other))):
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
