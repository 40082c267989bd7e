"""DRY, "don't repeat yourself": a penalty on repeated phrases, where the others count tokens."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from decodelib.limits import check_count, check_number
from decodelib.rules.history import History
from decodelib.rules.protocol import pure

LARGEST = 1e20  # a ban in all but name, which later rules can still do sums with


@pure
@dataclass(frozen=True)
class Dry:
    """Penalise a token that would extend a repeat of `allowed` tokens or more.

    No repeat runs through one of the `breakers`, and they are never penalised.
    """

    multiplier: float = 0.8
    base: float = 1.75
    allowed: int = 2
    breakers: Collection[int] = ()

    def __post_init__(self) -> None:
        check_number("Dry multiplier", self.multiplier, 0, 1e3)
        check_number("Dry base", self.base, 1, 1e3)
        check_count("Dry allowed", self.allowed, 1, 1024)
        if not isinstance(self.breakers, Collection):
            raise TypeError(f"Dry breakers must be a list of token ids, not {self.breakers!r}.")
        for token in self.breakers:
            check_count("A Dry breaker (a token's id, from tokenizer.encode)", token, 0)
        object.__setattr__(self, "breakers", tuple(map(int, self.breakers)))

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        lengths = repeat_lengths(history, self.breakers, len(logits))  # (V,)
        growth = (self.base ** (lengths - self.allowed)).clamp(max=LARGEST)
        return torch.where(lengths >= self.allowed, logits - self.multiplier * growth, logits)


def repeat_lengths(ids: Sequence[int], breakers: Collection[int], vocab_size: int) -> Tensor:
    """For each token, the longest ending of the text that it has followed before. -> (V,)"""
    check_count("A Dry breaker", max(breakers, default=0), 0, vocab_size - 1)
    backwards, stops = ids[::-1], set(breakers)
    room = next((i for i, token in enumerate(backwards) if token in stops), len(ids))
    longest: dict[int, int] = {}
    for start, length in enumerate(matches_with_start(backwards)):
        if length and (follower := backwards[start - 1]) not in stops:
            longest[follower] = max(longest.get(follower, 0), min(length, room))
    lengths = torch.zeros(vocab_size)
    lengths[list(longest)] = torch.tensor(list(longest.values()), dtype=lengths.dtype)
    return lengths


def matches_with_start(ids: Sequence[int]) -> list[int]:
    """How far the ids from each later place agree with those from the start: the Z algorithm.

    Counting afresh at each place would take quadratic time on just the texts that DRY is for.
    """
    lengths, left, right = [0] * len(ids), 0, 0  # ids[left:right] is known to equal the start
    for i in range(1, len(ids)):
        length = min(lengths[i - left], right - i) if i < right else 0
        while i + length < len(ids) and ids[length] == ids[i + length]:
            length += 1
        lengths[i] = length
        if i + length > right:
            left, right = i, i + length
    return lengths
