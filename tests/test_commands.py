import csv
import os
import sys
import zipfile

import nbformat
import pytest

from decodelib.cli import main
from decodelib.teach.lessons import lesson_notebooks
from tests.helpers import ROOT, decodelib, run
from tools.browser import lab_server, open_lab, run_notebook

INSTRUCTOR = ROOT / ".venv-instructor" / "bin"


def test_lab_copies_what_is_missing_and_never_overwrites(tmp_path):
    folder = tmp_path / "mes leçons" / "2027"
    assert main(["lab", str(folder), "--copy-only"]) == 0
    edited, deleted = (folder / notebook.name for notebook in lesson_notebooks()[3:5])
    edited.write_text("my work")
    deleted.unlink()
    assert main(["lab", str(folder), "--copy-only"]) == 0
    assert (
        edited.read_text() == "my work"
        and deleted.read_bytes() == lesson_notebooks()[4].read_bytes()
    )
    assert len(list(folder.iterdir())) == 14


@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit")
def test_a_copy_that_a_full_disk_cut_short_is_not_kept(tmp_path):
    command = [sys.executable, "-m", "decodelib", "lab", tmp_path, "--copy-only"]
    result = run("sh", "-c", 'ulimit -f 20; exec "$@"', "sh", *command)
    assert result.returncode == 1 and "too large" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_lab_on_a_path_that_is_a_file_says_so(tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert main(["lab", str(tmp_path / "notes"), "--copy-only"]) == 1
    assert "notes" in capsys.readouterr().err and (tmp_path / "notes").read_text() == "mine"


def test_doctor_passes_here_offline(cut_network):
    result = decodelib("doctor")
    assert result.returncode == 0 and "FIX" not in result.stdout and cut_network == []
    assert all(
        f"ok    {part}:" in result.stdout
        for part in ("versions", "notebook kernel", "widgets", "gpt2")
    )


def test_doctor_says_how_to_fix_each_fault(tmp_path, monkeypatch):
    spec = tmp_path / "kernels" / "python3" / "kernel.json"
    spec.parent.mkdir(parents=True)
    spec.write_text('{"argv": ["/no/such/python"], "display_name": "x", "language": "python"}')
    (tmp_path / "torch.py").write_text("raise ImportError('torch is broken')")
    old = tmp_path / "ipywidgets-7.0.dist-info"
    old.mkdir()
    (old / "METADATA").write_text("Name: ipywidgets\nVersion: 7.0")
    for name in ("JUPYTER_PATH", "PYTHONPATH", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    result = decodelib("doctor")
    assert result.returncode == 1 and "Traceback" not in result.stderr
    for advice in (
        "7.0 is installed",
        "torch is broken",
        "ipykernel install",
        "FIX   gpt2: not on this machine. Run: decodelib download gpt2",
        "later distilgpt2",
    ):
        assert advice in result.stdout


@pytest.mark.xdist_group("homework")
def test_homework_makes_the_round_trip_through_nbgrader(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(INSTRUCTOR), prepend=os.pathsep)
    course, name = tmp_path / "mon cours", "04_top_k_top_p"

    def nbgrader(*arguments):
        result = run(INSTRUCTOR / "python", "-m", "nbgrader", *arguments, cwd=course)
        assert result.returncode == 0, result.stderr

    assert INSTRUCTOR.exists(), "Run: make instructor"
    assert run(INSTRUCTOR / "decodelib", "homework", course).returncode == 0
    nbgrader("generate_assignment", "*")
    assert len(list(course.glob("release/*/*.ipynb"))) == 14
    for path in course.glob("release/*/*.ipynb"):
        assert not any(word in path.read_text("utf-8") for word in ("<details>", "SOLUTION"))

    solved = nbformat.read(course / "source" / name / f"{name}.ipynb", 4).cells
    first, second = (i for i, cell in enumerate(solved) if cell.metadata.nbgrader.solution)
    answers = {
        "right": {first: solved[first].source, second: solved[second].source},
        "wrong": {
            first: solved[first].source.replace("+ 1", ""),
            second: solved[second].source,
            first + 1: "pass",
        },
        "empty": {},
    }
    for student, edits in answers.items():
        notebook = nbformat.read(course / "release" / name / f"{name}.ipynb", 4)
        for index, text in edits.items():
            notebook.cells[index].source = text
        (course / "submitted" / student / name).mkdir(parents=True)
        nbformat.write(notebook, course / "submitted" / student / name / f"{name}.ipynb")
    nbgrader("autograde", name)
    nbgrader("export")
    with (course / "grades.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["assignment"] == name]
    assert {row["student_id"]: float(row["score"]) for row in rows} == {
        "right": 2,
        "wrong": 1,
        "empty": 0,
    }

    mine = course / "source" / name / f"{name}.ipynb"
    mine.write_text("my own version")
    assert main(["homework", str(course)]) == 0 and mine.read_text() == "my own version"


@pytest.mark.xdist_group("wheel")
def test_the_wheel_opens_working_lessons_outside_the_checkout(tmp_path, page, monkeypatch):
    built = run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
    assert built.returncode == 0, built.stderr
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert sum(name.startswith("decodelib/lessons/") for name in names) == 28

    target = tmp_path / "installed"
    assert (
        run(
            sys.executable,
            "-m",
            "pip",
            "install",
            "--no-deps",
            "--no-index",
            "--target",
            target,
            wheel,
        ).returncode
        == 0
    )
    monkeypatch.setenv("PYTHONPATH", str(target))
    where = run(
        sys.executable,
        "-c",
        "from decodelib.teach.lessons import LESSONS; print(LESSONS)",
        cwd=tmp_path,
    )
    assert where.stdout.strip() == str(target / "decodelib" / "lessons")
    with lab_server(
        tmp_path / "lessons", [sys.executable, str(target / "bin" / "decodelib")]
    ) as server:
        open_lab(page, server)
        assert "␣floor" in run_notebook(page, "00_start_here.ipynb").nth(1).text_content()
