"""Upgrades keep a student's work. The old copies are those of release 0.1.0, with no stamp."""

import errno
import json
import os
import re
import shutil
import sys

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbclient import NotebookClient
from nbformat.sign import NotebookNotary
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from decodelib.cli import main
from decodelib.copies import stamps
from decodelib.copies.merging import ANSWERED, RESTORED, REWRITTEN, merge
from decodelib.copies.placing import is_exercise
from decodelib.copies.upgrading import EARLIER, update
from decodelib.publish.editions import notebook_of
from decodelib.teach.lessons import LESSONS, course_notebooks
from tests.helpers import RELEASED, run
from tools.browser import command, lab_server, open_lab, run_notebook

NAME = "03_temperature.ipynb"
OLD = sorted((RELEASED / "lessons").glob("*.ipynb"))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED / "lessons", tmp_path / "mes leçons")


def read(path):
    return nbformat.read(path, 4)


def sources(cells):
    return [cell.source for cell in cells]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def upgrade(folder):
    return main(["lab", str(folder), "--copy-only"])


def answered(path):
    """With each exercise's own solution typed in, as from under its fold."""
    notebook = read(path)
    for cell, hint in zip(notebook.cells, notebook.cells[2:], strict=False):
        if is_exercise(cell):
            cell.source = re.search(r"```python\n(def .*)\n```", hint.source, re.S)[1]
    return notebook


def test_the_table_of_released_stamps_is_of_the_released_lessons():
    table = json.loads(stamps.RELEASED.read_bytes())
    assert len(OLD) == 14 and table == [stamps.new_stamp(read(path), path.name) for path in OLD]


def test_untouched_copies_are_refreshed_and_a_second_start_changes_nothing(folder, capsys):
    assert upgrade(folder) == 0 and "14 untouched and refreshed" in capsys.readouterr().out
    for original in course_notebooks():
        assert read(folder / original.relative_to(LESSONS)).cells == read(original).cells
    before = files(folder)
    assert not (folder / EARLIER).exists()
    assert upgrade(folder) == 0 and files(folder) == before
    assert f"({len(course_notebooks())} already up to date)" in capsys.readouterr().out


def test_every_released_answer_lands_in_its_exercise(folder, capsys):
    answers = {}
    for path in folder.glob("*.ipynb"):
        notebook = answered(path)
        answers[path] = sources(filter(is_exercise, notebook.cells))
        nbformat.write(notebook, path)
    before = files(folder)
    assert upgrade(folder) == 0 and sum(map(len, answers.values())) == 28
    said = capsys.readouterr().out
    for path, mine in answers.items():
        pairs = zip(read(path).cells, read(LESSONS / path.name).cells, strict=True)
        changed = [(cell, new) for cell, new in pairs if cell.source != new.source]
        assert sorted(cell.source for cell, _ in changed) == sorted(mine)
        assert all(cell.source.split("(")[0] == new.source.split("(")[0] for cell, new in changed)
        kept = re.search(
            rf"Upgraded {path.name}. Carried over: 2 answers. Your old file is (.*)\.", said
        )
        assert (folder / kept[1]).read_bytes() == before[path]


@pytest.mark.parametrize("path", OLD, ids=lambda path: path.stem)
def test_a_note_after_every_cell_keeps_its_order_and_its_place(path):
    lesson, new = read(path).cells, read(LESSONS / path.name).cells
    old = [each for n, cell in enumerate(lesson) for each in (cell, new_markdown_cell(f"note {n}"))]
    merged = sources(merge(old, {cell.id for cell in lesson}, new).cells)
    assert [each for each in merged if not each.startswith("note ")] == sources(new)
    assert merged[-1] == f"note {len(lesson) - 1}" and len(merged) == len(lesson) + len(new)
    for n, cell in enumerate(lesson[:-1]):
        if cell.source in merged:
            after = merged[merged.index(cell.source) + 1 : merged.index(f"note {n}") + 1]
            assert after and all(each.startswith("note ") for each in after)


@pytest.mark.xdist_group("upgrade in a browser")
@pytest.mark.skipif(sys.platform != "linux", reason="the browser tests run on Linux")
def test_a_lesson_that_was_edited_run_and_saved_runs_after_its_upgrade(folder, tmp_path, page):
    notebook = answered(folder / NAME)
    edited = next(cell for cell in notebook.cells if cell.source.startswith("z = torch"))
    edited.source = edited.source.replace("[4.0, 2.0, 1.0]", "[9.0, 2.0, 1.0]")
    notebook.cells.append(new_code_cell("print('mine:', retemper(z.softmax(0), 1).argmax())"))
    with lab_server(tmp_path / "lab") as server:
        nbformat.write(notebook, tmp_path / "lab" / NAME)
        open_lab(page, server)
        run_notebook(page, NAME)
        command(page, "docmanager:save")
    saved = (tmp_path / "lab" / NAME).read_bytes()
    assert b"widget-view" in saved and b"mine: tensor(0)" in saved

    assert upgrade(tmp_path / "lab") == 0
    assert list(files(tmp_path / "lab" / EARLIER).values()) == [saved]
    upgraded = read(tmp_path / "lab" / NAME)
    assert upgraded.cells[-1].outputs[0].text == "mine: tensor(0)\n"
    assert len(upgraded.cells) == len(read(LESSONS / NAME).cells) + 1
    NotebookClient(upgraded, timeout=600).execute(cwd=tmp_path)
    printed = "".join(o.get("text", "") for c in upgraded.cells for o in c.get("outputs", []))
    assert printed.count("✓") == 2 and "mine: tensor(0)" in printed
    assert edited.source in sources(upgraded.cells)


@pytest.mark.parametrize("form", ["BOM and CRLF", "no ids", "repeated ids", "ids in metadata"])
def test_a_copy_from_another_editor_gives_the_same_lesson(folder, form):
    notebook = answered(folder / NAME)
    notebook.cells.insert(5, new_code_cell("mine = 1"))
    nbformat.write(notebook, folder / "clean.ipynb")
    for cell in notebook.cells:
        if form == "BOM and CRLF":
            cell.source = cell.source.replace("\n", "\r\n")
        elif form == "repeated ids":
            cell.id = "same"
        elif form == "no ids":
            del cell["id"]
        else:
            cell.metadata.id = cell.pop("id")
    text = json.dumps(notebook, indent=1)
    (folder / NAME).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    for name in (NAME, "clean.ipynb"):
        assert update(folder / name, LESSONS / NAME).kind == "upgraded"
    nbformat.validate(json.loads((folder / NAME).read_bytes()))
    texts = [each.replace("\r", "") for each in sources(read(folder / NAME).cells)]
    assert texts == sources(read(folder / "clean.ipynb").cells)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b'{"cells": [',
        b"[]",
        b"\xff\xfe\x00",
        b'{"nbformat": 4, "cells": [{"cell_type": "code"}]}',
    ]
    + [nbformat.writes(notebook_of([new_code_cell("mine")])).encode()],
)
def test_a_file_that_is_not_the_lesson_is_left_alone(folder, capsys, content):
    (folder / NAME).write_bytes(content)
    assert upgrade(folder) == 0 and (folder / NAME).read_bytes() == content
    assert f"Left {NAME}. It " in capsys.readouterr().out


@pytest.mark.parametrize("is_stamped", [False, True])
def test_another_lesson_under_this_ones_name_is_left_alone(folder, is_stamped):
    if is_stamped:
        upgrade(folder)
    other = shutil.copy(folder / "04_top_k_top_p.ipynb", folder / NAME).read_bytes()
    assert update(folder / NAME, LESSONS / NAME).kind == "left"
    assert (folder / NAME).read_bytes() == other


def merged_after(name, change):
    old = read(RELEASED / "lessons" / name).cells
    handed_out = {cell.id for cell in old}
    change(old, [i for i, cell in enumerate(old) if is_exercise(cell)])
    return merge(old, handed_out, read(LESSONS / name).cells)


def test_a_blank_that_was_deleted_does_not_come_back_to_undo_its_answer():
    def both_in_one(old, blanks):
        old[blanks[0]].source = "def retemper(): pass\ndef temperature_for(): pass"
        del old[blanks[1]]

    text = sources(merged_after(NAME, both_in_one).cells)
    assert ANSWERED in text and "".join(text).count("\ndef temperature_for") == 2  # with the fold
    assert not any(each.startswith("def temperature_for") for each in text)


def test_answers_written_at_the_end_stay_there_with_their_helper():
    mine = ["def helper(): pass", "def retemper(): helper()"]
    merged = merged_after(NAME, lambda old, _: old.extend(map(new_code_cell, mine)))
    assert sources(merged.cells) == [*sources(read(LESSONS / NAME).cells), *mine]


def test_a_name_that_the_lesson_has_since_taken_is_pointed_out_and_replaces_nothing():
    name, mine = "04_top_k_top_p.ipynb", "import torch\nfloor = 1\ndef nucleus_sizes(): pass"
    merged = merged_after(name, lambda old, blanks: old.insert(blanks[0], new_code_cell(mine)))
    text = sources(merged.cells)
    assert merged.clashes == {"floor", "nucleus_sizes"} and "`floor`" in text[text.index(mine) - 1]
    assert set(sources(read(LESSONS / name).cells)) < set(text)


def test_a_second_copy_of_a_cell_and_one_turned_into_markdown_are_work():
    def change(old, _):
        next(c for c in old if c.source == "draw_explorer(lm)").update(cell_type="markdown")
        old.insert(2, new_code_cell("temperature_explorer(lm)"))

    merged = merged_after(NAME, change)
    assert merged.carried == {"added cell": 1, "edited cell": 1}
    assert sources(merged.cells).count("temperature_explorer(lm)") == 2
    assert [c.cell_type for c in merged.cells if c.source == "draw_explorer(lm)"] == ["markdown"]


def test_a_script_in_a_carried_output_is_not_signed_as_trusted(folder):
    notebook = read(folder / NAME)
    output = new_output("display_data", {"text/html": "<script>1</script>", "text/plain": "mine"})
    notebook.cells.append(new_code_cell("mine", outputs=[output]))
    nbformat.write(notebook, folder / NAME)
    update(folder / NAME, LESSONS / NAME)
    upgraded = read(folder / NAME)
    assert upgraded.cells[-1].outputs[0].data == {"text/plain": "mine"}
    with NotebookNotary() as notary:
        assert notary.check_signature(upgraded)


def edition(path, *code):
    nbformat.write(notebook_of([new_markdown_cell("# Title"), *map(new_code_cell, code)]), path)
    return path


def test_work_survives_one_upgrade_after_another_and_keeps_what_it_needs(tmp_path):
    copy, lesson = tmp_path / "mine" / "a.ipynb", tmp_path / "a.ipynb"
    first = ["from math import pi, tau", "table = {}\ntable[1] = tau", "width = 2 + 3 + 4"]
    assert update(copy, edition(lesson, *first)).kind == "copied"
    notebook = read(copy)
    notebook.cells[3].source = "width = 2 + 3 + 5"
    notebook.cells += [new_code_cell("%time area = table[1] * width"), new_code_cell("x = pi +")]
    notebook.cells.append(new_code_cell("def area():\n    return table[1] * width / pi"))
    nbformat.write(notebook, copy)
    copy.chmod(0o600)

    detail = update(copy, edition(lesson, "import math", "width = 2 + 3 + 4 + 1")).detail
    assert "1 edited cell, 3 added cells" in detail
    assert sources(read(copy).cells)[1:] == [
        "import math",
        "width = 2 + 3 + 4 + 1",
        REWRITTEN,
        "width = 2 + 3 + 5",
        "%time area = table[1] * width",
        "x = pi +",
        f"{RESTORED}\nfrom math import pi",
        f"{RESTORED}\nfrom math import tau",
        f"{RESTORED}\ntable = {{}}\ntable[1] = tau",
        "def area():\n    return table[1] * width / pi",
    ]
    once = sources(read(copy).cells)
    update(copy, edition(lesson, "import math, os", "width = 2 + 3 + 4 + 1"))
    assert sources(read(copy).cells) == [once[0], "import math, os", *once[2:]]
    assert len(files(copy.parent / EARLIER)) == 2
    if sys.platform != "win32":
        assert {path.stat().st_mode & 0o777 for path in files(copy.parent)} == {0o600}


@given(st.data())
def test_whatever_a_student_does_to_a_lesson_no_text_of_theirs_is_lost(data):
    name = data.draw(st.sampled_from(OLD)).name
    old, new = read(RELEASED / "lessons" / name).cells, read(LESSONS / name).cells
    handed_out, mine = {cell.id for cell in old}, []
    for number in range(data.draw(st.integers(1, 8))):
        at, to = (data.draw(st.integers(0, len(old) - 1)) for _ in range(2))
        act = data.draw(st.sampled_from(["edit", "add", "copy and edit", "move", "delete"]))
        mark = f"\n# mine {number} {data.draw(st.text(max_size=5))}"
        if act == "edit":
            old[at].source += mark
        elif act == "add":
            old.insert(at, new_code_cell(mark))
        elif act == "copy and edit":
            old.insert(
                to,
                nbformat.from_dict(
                    {**old[at], "id": f"c{number}", "source": old[at].source + mark}
                ),
            )
        elif act == "move":
            old.insert(to, old.pop(at))
        else:
            del old[at]
        mine = [cell.source for cell in old if "# mine" in cell.source]
    cells = merge(old, handed_out, new).cells
    assert all(sources(cells).count(text) == 1 for text in mine)
    assert {cell.id for cell in new} <= {cell.id for cell in cells}
    assert len({cell.id for cell in cells}) == len(cells)
    nbformat.validate(nbformat.v4.new_notebook(cells=cells))


@pytest.mark.parametrize("room", [0, 1], ids=["for nothing", "for the old file alone"])
def test_on_a_full_disk_the_copy_stays_whole_and_the_next_start_upgrades_it(
    folder, monkeypatch, capsys, room
):
    upgrade(folder)
    nbformat.write(answered(RELEASED / "lessons" / NAME), folder / NAME)
    before, writes = files(folder), iter(range(100))

    def fsync(_):
        if next(writes) >= room:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert upgrade(folder) == 1
    assert f"Could not update {NAME}: No space left" in capsys.readouterr().err
    assert before.items() <= files(folder).items() and len(files(folder)) == len(before) + room
    assert upgrade(folder) == 0 and "2 answers" in capsys.readouterr().out
    assert list(files(folder / EARLIER).values()) == [before[folder / NAME]]


@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit")
def test_a_write_that_the_system_cuts_short_loses_nothing(folder):
    nbformat.write(answered(folder / NAME), folder / NAME)
    before = files(folder)
    lab = [sys.executable, "-m", "decodelib", "lab", folder, "--copy-only"]
    result = run("sh", "-c", 'ulimit -f 20; exec "$@"', "sh", *lab)
    assert result.returncode == 1 and "No file of yours was harmed" in result.stderr
    assert "Traceback" not in result.stderr and files(folder) == before
