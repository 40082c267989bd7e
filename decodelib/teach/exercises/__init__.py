"""The cases that each lesson's exercises are checked against. The solutions are in the lessons."""

import importlib
import pkgutil
from functools import cache

from decodelib.teach.case import Exercise


@cache
def all_exercises() -> dict[str, Exercise]:
    """By the name of the function that the student writes."""
    found: dict[str, Exercise] = {}
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        found |= importlib.import_module(module.name).EXERCISES
    return found
