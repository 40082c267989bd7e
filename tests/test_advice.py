"""The commands that our messages suggest run as they are printed."""

import json
import os
import subprocess
import sys
import sysconfig

import mslex
import pytest

from decodelib.advice import command, command_line

WORDS = ["gpt2", ".[hf]", r"C:\My Models\été\\", "a&b", "it's", "%PATH%", "$HOME", "(x)^", 'a "b"']


def test_this_systems_shell_passes_every_word_on_unchanged(tmp_path):
    script = tmp_path / "my words.py"
    script.write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    line = command_line(sys.executable, script, *WORDS)
    assert json.loads(subprocess.run(line, shell=True, capture_output=True).stdout) == WORDS


def test_on_windows_the_quoting_is_cmds(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_line("x", "--to", r"C:\My Models") == r'x --to "C:\My Models"'
    assert mslex.split(command_line(*WORDS), like_cmd=True) == WORDS


@pytest.mark.parametrize("is_activated", [True, False])
def test_a_suggestion_works_whether_or_not_the_environment_is_activated(monkeypatch, is_activated):
    scripts = sysconfig.get_path("scripts")
    others = [each for each in os.get_exec_path() if not os.path.exists(f"{each}/python")]
    others = [each for each in others if os.path.normpath(each) != scripts]
    monkeypatch.setenv("PATH", os.pathsep.join([scripts, *others] if is_activated else others))
    line = command("decodelib", "--help")
    assert (line == "decodelib --help") == is_activated
    assert b"doctor" in subprocess.run(line, shell=True, capture_output=True).stdout
