"""Values and calls as short text, for a check's messages."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

import numpy as np
from torch import Tensor

MOST_ITEMS, MOST_CHARACTERS = 40, 600  # of a value that is written out


def shown(value: Any) -> str:
    """A result, to be read."""
    if isinstance(value, Tensor | np.ndarray | np.generic):
        is_large = np.prod(value.shape) > MOST_ITEMS
        return f"<shape {tuple(value.shape)}>" if is_large else shown(value.tolist())
    if isinstance(value, list | tuple):
        items = ", ".join(map(shown, value[:MOST_ITEMS]))
        items += ", ..." if len(value) > MOST_ITEMS else ""
        return in_brackets(items, value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {shown(item)}" for key, item in value.items()) + "}"
    return f"{value:.6g}" if isinstance(value, float) else repr(value)


def argument(value: Any) -> str:
    """As the student could type it, to try the call again."""
    if isinstance(value, Tensor):
        if value.numel() > MOST_ITEMS:
            return f"<a tensor of shape {tuple(value.shape)}>"
        return f"torch.{' '.join(repr(value).split())}"
    if type(value) is dict:
        return "{" + ", ".join(f"{key!r}: {argument(item)}" for key, item in value.items()) + "}"
    if type(value) in (list, tuple):
        items = ", ".join(map(argument, value))
        return in_brackets(items, value)
    return "rng" if isinstance(value, Random) else getattr(value, "__name__", None) or repr(value)


def in_brackets(items: str, value: Sequence[Any]) -> str:
    if isinstance(value, list):
        return f"[{items}]"
    return f"({items},)" if len(value) == 1 else f"({items})"


def cut(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]} ..."
