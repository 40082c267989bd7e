"""The solutions. Each is written once, in its lesson's source, and is read from there."""

import ast
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from decodelib.teach.lessons import course_sources
from decodelib.teach.listing import show_code

SOLUTION = re.compile(
    r"^( *)### BEGIN SOLUTION\n(.*?)^ *### END SOLUTION$", re.DOTALL | re.MULTILINE
)
# What any exercise may use with no import of its own, in a homework too.
STANDARD_IMPORTS = """import math
import random

import torch
import torch.nn.functional as F

import decodelib as dl"""


def without_marks(code: str) -> str:
    return SOLUTION.sub(lambda match: match[2].rstrip("\n"), code)


def tagged_code(source: Path, *tags: str) -> list[str]:
    pattern = rf'^# %% tags=\["(?:{"|".join(tags)})"\]\n(.*?)\s*(?=^# %%|\Z)'
    return re.findall(pattern, source.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@cache
def exercise_cells() -> dict[str, tuple[Path, str]]:
    """By the name of each function to be written: its lesson's source, and its solved cell."""
    return {
        name: (source, without_marks(code))
        for source in course_sources()
        for code in tagged_code(source, "exercise")
        for name in re.findall(r"^def (\w+)", code, re.MULTILINE)
    }


@cache
def definitions(source: Path) -> dict[str, Any]:
    """A lesson's solutions, with the imports and helpers that they are given. No model loads."""
    tree = ast.parse("\n".join([STANDARD_IMPORTS, *tagged_code(source, "given", "exercise")]))
    kinds = ast.Import | ast.ImportFrom | ast.FunctionDef
    tree.body = [statement for statement in tree.body if isinstance(statement, kinds)]
    names: dict[str, Any] = {}
    exec(compile(tree, f"<the solutions of {source.stem}>", "exec"), names)
    return names


def reference(name: str) -> Callable[..., Any]:
    return definitions(exercise_cells()[name][0])[name]


def solution(exercise: Callable[..., Any] | str) -> None:
    """Display the solution to one of the course's exercises, given its function or its name."""
    name = getattr(exercise, "__name__", str(exercise))
    if name not in exercise_cells():
        raise ValueError(f"The course has no exercise called {name}.")
    show_code(exercise_cells()[name][1] + "\n", f"Solution of {name}")
