"""Says how a result differs from the right one, in its type, its shape or its values."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from decodelib.teach.wording import shown

RELATIVE, ABSOLUTE = 1e-3, 1e-4
KINDS: dict[Any, str] = {
    bool | np.bool_: "True or False",
    Integral: "an int",
    Real: "a float",
    str: "a string",
    list | tuple: "a list or tuple",
    Mapping: "a dict",
    type(None): "None",
}


def kind(value: Any) -> str:
    if isinstance(value, Tensor):
        entries = "booleans" if value.dtype == torch.bool else "whole numbers"
        return f"a tensor of {'floats' if value.is_floating_point() else entries}"
    known = (name for types, name in KINDS.items() if isinstance(value, types))
    return next(known, f"of type {type(value).__name__}")


def difference(result: Any, expected: Any, within: float | None, place: str = "") -> str | None:
    """The first difference, if any. `place` is the way into the whole result, such as [2][0]."""
    part = f"In the result, {place}" if place else "The result"
    is_one_number = isinstance(result, Tensor) and result.dim() == 0
    if is_one_number and not isinstance(expected, Tensor):
        if place and not isinstance(expected, float):  # as an id, it would never be found in a set
            return f"{part} is a tensor that holds one number. Take that out with .item()."
        result = result.item()
    if kind(result) != kind(expected) and (kind(result), kind(expected)) != ("an int", "a float"):
        return f"{part} should be {kind(expected)}, and yours is {kind(result)}."

    if isinstance(expected, Tensor | np.ndarray):
        return array_difference(torch.as_tensor(result), torch.as_tensor(expected), within, place)
    if isinstance(expected, Mapping):
        if result.keys() != expected.keys():
            return f"{part} should have the keys {shown([*expected])}, not {shown([*result])}."
        places: Any = expected
    elif isinstance(expected, list | tuple):
        if len(result) != len(expected):
            return f"{part} should have length {len(expected)}, and yours has {len(result)}."
        places = range(len(expected))
    elif is_close(result, expected, within):
        return None
    else:
        return f"{part} should be {shown(expected)}, and yours is {shown(result)}."
    inner = (difference(result[i], expected[i], within, f"{place}[{i!r}]") for i in places)
    return next(filter(None, inner), None)


def array_difference(
    result: Tensor, expected: Tensor, within: float | None, place: str
) -> str | None:
    if result.shape != expected.shape:
        part = f"In the result, {place}" if place else "The result"
        return f"{part} should have shape {tuple(expected.shape)}, not {tuple(result.shape)}."
    agrees = result == expected
    if expected.is_floating_point():
        agrees = torch.isclose(result.double(), expected.double(), *tolerances(within))
    if agrees.all():
        return None
    index = tuple((~agrees).nonzero()[0].tolist())
    yours, right = shown(result[index]), shown(expected[index])
    return f"In the result, {place}{list(index)} should be {right}, and yours is {yours}."


def tolerances(within: float | None) -> tuple[float, float]:
    return (RELATIVE, ABSOLUTE) if within is None else (0, within)


def is_close(result: Any, expected: Any, within: float | None) -> bool:
    if kind(expected) != "a float":
        return bool(result == expected)
    relative, absolute = tolerances(within)
    return math.isclose(result, expected, rel_tol=relative, abs_tol=absolute)


def looks_like(result: Any, mistake: Any) -> bool:
    """Whether a result has a known mistake's values, whatever its type."""
    if isinstance(result, Tensor | np.ndarray | np.generic):
        result = result.tolist()
    if isinstance(mistake, Tensor | np.ndarray):
        mistake = mistake.tolist()
    if isinstance(result, list | tuple) and isinstance(mistake, list | tuple):
        return len(result) == len(mistake) and all(map(looks_like, result, mistake))
    if isinstance(result, Mapping) and isinstance(mistake, Mapping):
        has_its_keys = result.keys() == mistake.keys()
        return has_its_keys and all(looks_like(result[key], mistake[key]) for key in mistake)
    if isinstance(result, int | float) and isinstance(mistake, float):
        return bool(np.isclose(result, mistake, RELATIVE, ABSOLUTE, equal_nan=True))
    return bool(result == mistake)
