"""Follows a student's rule by its name: once a cell defines it anew, the new one runs."""

import sys
from collections.abc import Callable
from typing import Any


def followed(rule: Any, name: str | None = None) -> Callable[[], Any]:
    """Whatever `name` stands for from now on, if it stands for this rule today."""
    name = name or getattr(rule, "__name__", "")
    variables = getattr(rule, "__globals__", None) or vars(sys.modules["__main__"])
    if variables.get(name) is not rule:
        return lambda: rule
    return lambda: variables.get(name, rule)
