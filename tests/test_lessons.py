import re
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from decodelib.teach.checking import all_exercises
from decodelib.teach.editions import lesson, tags
from decodelib.teach.lessons import LESSONS, lesson_notebooks, lesson_sources
from tests.helpers import ROOT, run

SOURCES = lesson_sources()
each_lesson = pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)

# Runs last in the solved notebook. getrusage would give pytest's peak, which a child inherits.
AFTERWARDS = """
import pathlib, sys
if sys.platform == "linux":
    peak = int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    assert peak < {limit}, peak
assert {may_use_transformers} or "transformers" not in sys.modules
"""


def committed(source):
    return nbformat.read(LESSONS / f"{source.stem}.ipynb", 4)


def test_there_are_fourteen_lessons_and_every_exercise_is_in_one():
    assert [path.stem for path in lesson_notebooks()] == [path.stem for path in SOURCES]
    assert [int(path.name[:2]) for path in SOURCES] == list(range(14))
    checked = [
        name
        for path in SOURCES
        for name in re.findall(r"^check\((\w+)\)", path.read_text("utf-8"), re.M)
    ]
    assert sorted(checked) == sorted(all_exercises())


def test_a_students_copy_of_a_released_lesson_still_finds_its_imports():
    names = {}
    exec((ROOT / "tests" / "released_imports.txt").read_text("utf-8"), names)
    assert {"prune", "accept_or_replace", "transformers_settings"} <= names.keys()


@each_lesson
def test_the_notebook_is_built_from_its_source(source):
    def essentials(notebook):
        return [(c.id, c.source, c.metadata) for c in notebook.cells], notebook.metadata

    assert essentials(committed(source)) == essentials(lesson(source, "student")), (
        "Run: make notebooks"
    )


@each_lesson
def test_the_notebook_has_a_lessons_shape_and_reads_whole_without_a_kernel(source):
    cells = committed(source).cells
    code = [cell for cell in cells if cell.cell_type == "code"]
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert (LESSONS / f"{source.stem}.ipynb").stat().st_size < 600_000
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert (
        re.search(r"\?\*\*\n\nAfter|\?\*\*\n\nWhat", cells[0].source)
        and "minutes" in cells[0].source
    )
    assert all(part in prose for part in ("**Predict:**", "## Recap", "**Sources.**"))
    assert all((LESSONS / link).exists() for link in re.findall(r"\]\((\w+\.ipynb)\)", prose))
    assert 2 <= sum("exercise" in tags(cell) for cell in cells) <= 3
    assert not any("NBVAL" in cell.source or "BEGIN SOLUTION" in cell.source for cell in code)

    for question, run_it, answer in zip(cells, cells[1:], cells[2:], strict=False):
        is_folded = run_it.metadata.get("jupyter", {}).get("outputs_hidden", False)
        assert ("**Predict:**" in question.source) == is_folded == ("reveal" in tags(answer))

    explorers = [c for c in code if re.search(r"^(\w+_explorer|playground)\(", c.source, re.M)]
    assert explorers and all("image/png" in cell.outputs[0].data for cell in explorers)
    for cell, following in zip(cells, cells[1:], strict=False):
        outputs = cell.get("outputs", [])
        assert not any(o.output_type == "error" or o.get("name") == "stderr" for o in outputs)
        assert not outputs or following.cell_type == "markdown", "an output with no explanation"


@each_lesson
def test_listings_are_short_and_leave_speed_tricks_to_helpers(source):
    outputs = [o for cell in committed(source).cells for o in cell.get("outputs", [])]
    listings = [o.data["text/markdown"] for o in outputs if "text/markdown" in o.get("data", {})]
    functions = [code for listing in listings for code in re.split(r"(?m)^def ", listing)[1:]]
    assert functions
    for code in functions:
        assert len(code.removesuffix("```").strip().splitlines()) <= 20, code
        assert not re.search(r"\.numpy\(|narrow|scatter|searchsorted|:=", code), code


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(s, id=s.stem, marks=pytest.mark.xdist_group(f"solved {s.stem}"))
        for s in SOURCES
    ],
)
def test_solutions_pass_and_claims_hold_offline_within_memory(source, tmp_path, cut_network):
    number, notebook = int(source.name[:2]), lesson(source, "solved")
    limit = 2e9 if number <= 6 else 4e9
    notebook.cells.append(
        nbformat.v4.new_code_cell(AFTERWARDS.format(limit=limit, may_use_transformers=number == 12))
    )
    NotebookClient(notebook, timeout=900).execute(cwd=tmp_path)
    assert cut_network == []


def test_a_lesson_exports_as_slides_without_its_hints(tmp_path):
    notebook = LESSONS / "03_temperature.ipynb"
    result = run(
        sys.executable, "-m", "nbconvert", "--to", "slides", "--output-dir", tmp_path, notebook
    )
    slides = (tmp_path / "03_temperature.slides.html").read_text("utf-8")
    assert result.returncode == 0 and slides.count("<section") > 15
    assert "One division" in slides and "<summary>Solution" not in slides
