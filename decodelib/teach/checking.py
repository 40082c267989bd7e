"""Checks an exercise against cases that can be worked on paper, smallest first."""

import copy
import importlib
import pkgutil
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from decodelib.teach import exercises


@dataclass(frozen=True)
class Case:
    """Arguments, the right result, and what each well-known wrong result means."""

    args: tuple[Any, ...]
    expected: Any
    about: str  # how to get it on paper: the advice for any other wrong result
    mistakes: Mapping[str, Any] = field(default_factory=dict)  # advice -> the result that earns it


def all_exercises() -> dict[str, list[Case]]:
    """Every exercise's cases, by the name of the function that the student writes."""
    found: dict[str, list[Case]] = {}
    for module in pkgutil.iter_modules(exercises.__path__, f"{exercises.__name__}."):
        found |= importlib.import_module(module.name).EXERCISES
    return found


def check(answer: Callable[..., Any], graded: bool = False) -> None:
    """Say whether an exercise is solved. Only homework, with `graded`, raises if it is not."""
    cases = all_exercises().get(getattr(answer, "__name__", ""))
    if cases is None:
        raise ValueError(
            "check takes an exercise's function, under its original name: check(name)."
        )
    problem = next(filter(None, (failure(answer, case) for case in cases)), None)
    if problem and graded:
        raise AssertionError(problem)
    print(problem or f"✓ {answer.__name__} passes all {len(cases)} cases.")


def failure(answer: Callable[..., Any], case: Case) -> str | None:
    """What is wrong with the answer on one case, if anything."""
    call = f"✕ {answer.__name__}({', '.join(map(argument, case.args))})"
    args = copy.deepcopy(case.args)
    try:
        result = answer(*args)
    except NotImplementedError:
        return f"○ {answer.__name__}: not attempted. Replace its raise line, and run that cell."
    except Exception as error:
        lines = [call, f"raised {type(error).__name__}: {error}", failing_line(error), case.about]
        return "\n  ".join(lines)
    if not same(args, case.args):
        return f"{call}\n  changed its argument. Work on a copy: the caller still needs it."
    if same(result, case.expected):
        return None
    known = (advice for advice, wrong in case.mistakes.items() if same(result, wrong))
    advice = next(known, "Is a return missing? " * (result is None) + case.about)
    lines = [call, f"yours:    {shown(result)}", f"expected: {shown(case.expected)}", advice]
    return "\n  ".join(lines)


def failing_line(error: Exception) -> str:
    """The last line of the student's own cell that ran."""
    frames = traceback.extract_tb(error.__traceback__)[1:]  # the first frame is the check's
    if not frames:
        return "Keep the def line as it was given."
    last = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    return f"at line {last.lineno}: {last.line}"


def plain(value: Any) -> Any:
    """Tensors, arrays and tuples as Python lists and numbers, so that any of them is accepted."""
    if isinstance(value, torch.Tensor | np.ndarray | np.generic):
        return value.tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def same(a: Any, b: Any) -> bool:
    a, b = plain(a), plain(b)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, int | float) and isinstance(b, float):
        return bool(np.isclose(a, b, rtol=1e-3, atol=1e-4, equal_nan=True))
    return bool(a == b)


def shown(value: Any) -> str:
    value = plain(value)
    if isinstance(value, list):
        return f"[{', '.join(map(shown, value[:20]))}{', ...' * (len(value) > 20)}]"
    return f"{value:.4g}" if isinstance(value, float) else repr(value)


def argument(value: Any) -> str:
    """As the student could type it, to try the call again."""
    if isinstance(value, torch.Tensor):
        return f"torch.{' '.join(repr(value).split())}"
    return repr(value)
