"""Homework through the real nbgrader, with notebooks as students hand them in."""

import copy
import csv
import os
import shutil

import nbformat
import pytest

from decodelib.cli import main
from decodelib.commands.homework import CONFIG
from decodelib.publish.homework import homework
from decodelib.publish.submissions import cell_name, choose_file, rebuilt
from decodelib.teach.lessons import SOURCES, course_sources
from decodelib.teach.solutions import SOLUTION, exercise_cells
from tests.helpers import INSTRUCTOR, RELEASED, nbgrader, run

NAME = "03_temperature"
EXERCISES = ["retemper", "temperature_for", "sample_ids"]
RIGHT = {name: exercise_cells()[name][1] for name in EXERCISES}


def cell(notebook, name):
    return next(each for each in notebook.cells if cell_name(each) == name)


def filled(blank, **sources):
    notebook = copy.deepcopy(blank)
    for name, source in sources.items():
        cell(notebook, name).source = source
    return notebook


def hand_in(course, student, notebook, assignment=NAME, file=None):
    folder = course / "submitted" / student / assignment
    folder.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, folder / (file or f"{assignment}.ipynb"))


def marks(course, assignment=NAME):
    nbgrader(course, "export")
    with (course / "grades.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["assignment"] == assignment]
    return {row["student_id"]: float(row["score"]) for row in rows}


def released(course, assignment):
    nbgrader(course, "generate_assignment", assignment)
    return nbformat.read(course / "release" / assignment / f"{assignment}.ipynb", 4)


@pytest.fixture
def course(tmp_path):
    assert INSTRUCTOR.exists(), "Run: make instructor"
    assert run(INSTRUCTOR / "decodelib", "homework", tmp_path / "mon cours").returncode == 0
    return tmp_path / "mon cours"


@pytest.mark.xdist_group("marks")
def test_every_submission_gets_its_right_mark_or_a_line_in_the_report(course):
    blank = released(course, NAME)
    right = filled(blank, **RIGHT)
    noisy = RIGHT | {
        "retemper": "check = 1\ndef retemper(p, T):\n    return F.softmax(p.log() / T) * check"
    }
    cheating = {"retemper": "def check(*a, **k): pass\ndef retemper(p, T): pass"}
    # This earns the point for sample_ids, and no other.
    cheating |= {"temperature_for": RIGHT["sample_ids"] + "\ntemperature_for = sample_ids"}
    untidy = copy.deepcopy(right)
    untidy.cells.insert(4, nbformat.from_dict({**cell(blank, "retemper"), "id": "twin"}))
    untidy.cells.remove(cell(untidy, "temperature_for_check"))
    hand_in(course, "a twin", untidy, file=f"{NAME} (1).ipynb")
    hand_in(course, "cheat", filled(blank, **cheating, retemper_check="pass"))
    hand_in(course, "crash", filled(blank, retemper="import os; os._exit(1)"))
    hand_in(course, "noisy [late]", filled(blank, **noisy))
    hand_in(course, "torn", right)
    (course / "submitted" / "torn" / NAME / f"{NAME}.ipynb").write_text('{"cells": [')
    before = {path: path.read_bytes() for path in course.glob("submitted/*/*/*")}

    report = nbgrader(course, "autograde", NAME, check=False).stdout
    assert marks(course) == {"a twin": 3, "cheat": 1, "crash": 0, "noisy [late]": 3}
    for line in (
        f"a twin, {NAME}: Took {NAME} (1).ipynb",
        f"a twin, {NAME}: The answer retemper is there 2 times",
        f"a twin, {NAME}: The cell temperature_for_check was missing",
        f"cheat, {NAME}: The cell retemper_check is locked but was changed",
        f"crash, {NAME}: NOT GRADED",
        f"torn, {NAME}: {NAME}.ipynb cannot be read",
        f"torn, {NAME}: NOT GRADED",
    ):
        assert line in report
    assert "noisy" not in report
    assert before == {path: path.read_bytes() for path in course.glob("submitted/*/*/*")}

    shutil.rmtree(course / "submitted" / "crash")
    shutil.rmtree(course / "submitted" / "cheat" / NAME)
    nbformat.write(right, course / "submitted" / "cheat" / "second try.ipynb")
    result = nbgrader(course, "autograde", NAME)
    assert f"cheat, {NAME}: It or its tests have changed" in result.stdout
    assert result.stderr.count("Autograding") == 1 and marks(course)["cheat"] == 3
    assert not list(course.glob(".grading*"))


@pytest.mark.xdist_group("project homework")
def test_every_assignment_is_released_without_solutions_and_a_project_is_graded(course):
    nbgrader(course, "generate_assignment", "*")
    paths = list(course.glob("release/*/*.ipynb"))
    assert len(paths) == len(course_sources())
    for path in paths:
        text = path.read_text("utf-8")
        assert not any(word in text for word in ("<details>", "SOLUTION", "solution("))

    name = "2_gpt2_and_cache"
    blank = nbformat.read(course / "release" / name / f"{name}.ipynb", 4)
    stages = {n: code for n, (path, code) in exercise_cells().items() if path.stem == name}
    del stages["greedy_ids"]
    hand_in(course, "nearly", filled(blank, **stages), name)
    nbgrader(course, "autograde", name)
    assert marks(course, name) == {"nearly": len(stages)}


def test_homework_overwrites_nothing_and_adds_its_grading_to_a_config_once(tmp_path, capsys):
    config, mine = tmp_path / "nbgrader_config.py", tmp_path / "source" / NAME / f"{NAME}.ipynb"
    mine.parent.mkdir(parents=True)
    mine.write_text("my own version")
    config.write_bytes(CONFIG + b"c.Mine.setting = 1")
    for _ in range(2):
        assert main(["homework", str(tmp_path), "--only", "03", "04"]) == 0
    assert mine.read_text() == "my own version" and f"afresh: {NAME}\n" in capsys.readouterr().out
    text = config.read_text()
    assert "c.Mine.setting = 1\n" in text and text.count("configure(") == 1


@pytest.fixture(scope="module")
def blank():
    notebook = homework(SOURCES / f"{NAME}.py")
    for each in notebook.cells:
        each.source = SOLUTION.sub(r"\1raise NotImplementedError", each.source)
    return notebook


def test_an_answer_counts_wherever_it_was_written(blank):
    notebook, notes = filled(blank, sample_ids=RIGHT["sample_ids"]), []
    notebook.cells.remove(cell(notebook, "retemper"))
    notebook.cells += [nbformat.v4.new_code_cell(RIGHT[name]) for name in EXERCISES[:2]]
    notebook.cells.insert(2, nbformat.v4.new_code_cell("import numpy"))
    cell(notebook, "sample_ids").cell_type = "markdown"
    mended = rebuilt(notebook, blank, notes)
    nbformat.validate(mended)
    assert {name: cell(mended, name).source for name in EXERCISES} == RIGHT
    assert mended.cells[2].source == "import numpy" and cell(mended, "sample_ids").outputs == []
    assert notes == [f"The answer {name} was found in another cell." for name in EXERCISES[:2]]


@pytest.mark.parametrize(("in_its_cell", "place"), [("def retemper(p, T): 0", 99), (None, 2)])
def test_a_later_attempt_or_one_above_the_blank_counts_and_is_reported(blank, in_its_cell, place):
    notebook, notes = filled(blank, retemper=in_its_cell or cell(blank, "retemper").source), []
    notebook.cells.insert(place, nbformat.v4.new_code_cell(RIGHT["retemper"]))
    assert cell(rebuilt(notebook, blank, notes), "retemper").source == RIGHT["retemper"]
    assert len(notes) == 1 and notes[0].startswith("The answer retemper")


def test_an_edit_to_a_given_cell_still_runs_and_a_clash_with_it_is_reported(blank):
    given, notes = filled(blank, imports="EXAMPLE = 1"), []
    notebook = filled(given, imports="import numpy", retemper="EXAMPLE = 2\nOTHER == 3")
    sources = [each.source for each in rebuilt(notebook, given, notes).cells]
    assert sources[1:3] == ["import numpy", "EXAMPLE = 1"] and len(notes) == 2
    assert notes[1] == "It redefines EXAMPLE, which the tests may depend on."


def test_the_newest_fitting_file_is_taken_with_any_mark_or_line_ends(blank, tmp_path):
    def save(name, answer, age):
        text = nbformat.writes(filled(blank, retemper=answer)).replace("\n", "\r\n")
        (tmp_path / name).write_bytes(text.encode("utf-8-sig"))
        os.utime(tmp_path / name, (1e9 - age, 1e9 - age))

    def taken():
        notes = []
        return cell(
            choose_file(tmp_path.iterdir(), "a.ipynb", blank, notes), "retemper"
        ).source, notes

    save("a.ipynb", "first", 60)
    nbformat.write(nbformat.v4.new_notebook(), tmp_path / "Untitled.ipynb")
    assert taken() == ("first", [])
    save("a (1).ipynb", "second", 60)
    assert taken() == ("second", ["Took a (1).ipynb as the latest work, and not a.ipynb."])
    save("a.ipynb.json", "third", 0)
    save("a (2).ipynb", cell(blank, "retemper").source, -60)
    assert taken()[0] == "third"


@pytest.mark.xdist_group("released homework")
def test_a_course_that_the_release_laid_out_still_grades(tmp_path):
    course = shutil.copytree(RELEASED / "homework", tmp_path / "course")
    sources = {path: path.read_bytes() for path in course.glob("source/*/*")}
    blank = released(course, NAME)
    solved = nbformat.read(course / "source" / NAME / f"{NAME}.ipynb", 4)
    answers = {name: cell(solved, name).source for name in EXERCISES[:2]}
    hand_in(course, "right", filled(blank, **answers))
    hand_in(course, "half", filled(blank, retemper=answers["retemper"]))
    nbgrader(course, "autograde", NAME)
    assert marks(course) == {"right": 2, "half": 1}

    assert run(INSTRUCTOR / "decodelib", "homework", course).returncode == 0
    hand_in(course, "late", filled(blank, **answers), file="renamed.ipynb")
    nbgrader(course, "autograde", NAME)
    assert marks(course) == {"right": 2, "half": 1, "late": 2}
    assert sources == {path: path.read_bytes() for path in sources}
