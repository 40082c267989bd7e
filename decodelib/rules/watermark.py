"""A green-list watermark, after Kirchenbauer et al. (2023), and its detector."""

import math
from collections import defaultdict
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from decodelib.limits import MAX_PROMPT_TOKENS, check_count, check_number
from decodelib.rules.history import History
from decodelib.rules.protocol import checked_history, pure

Pair = tuple[int, int]  # a token, and the one after it


@pure
@dataclass(frozen=True)
class Watermark:
    """Add delta to a share gamma of the tokens, which the key and the last token choose."""

    key: int
    gamma: float = 0.25
    delta: float = 2.0

    def __post_init__(self) -> None:
        check_count("Watermark key", self.key, 1, 2**32 - 1)  # the generator takes 32 bits
        check_number("Watermark gamma", self.gamma, 0.01, 0.99)
        check_number("Watermark delta", self.delta, 0, 1e3)

    def green_list(self, previous: int, vocab_size: int) -> Tensor:
        """Which tokens are green after `previous`. -> (V,) booleans"""
        generator = torch.Generator().manual_seed(int(self.key) * previous)
        shuffled = torch.randperm(vocab_size, generator=generator)
        green = torch.zeros(vocab_size, dtype=torch.bool)
        green[shuffled[: int(self.gamma * vocab_size)]] = True
        return green

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        previous = history.required_by(self)[-1]
        green = self.green_list(previous, len(logits))  # (V,)
        return torch.where(green, logits + self.delta, logits)

    def colours(self, ids: Sequence[int], vocab_size: int) -> dict[Pair, bool]:
        """Whether each pair of neighbours is green. A pair that is repeated is there once."""
        check_count("vocab_size", vocab_size, 1)
        if not isinstance(ids, Sized):
            raise TypeError(
                f"ids must be a list, such as trace.tokens, not a {type(ids).__name__}."
            )
        check_count("The number of tokens to test", len(ids), 0, MAX_PROMPT_TOKENS)
        followers = defaultdict(list)  # so that each green list is made once
        for previous, token in set(pairwise(checked_history(ids, vocab_size, "ids"))):
            followers[previous].append(token)
        colours: dict[Pair, bool] = {}
        for previous, tokens in followers.items():
            are_green = self.green_list(previous, vocab_size)[tokens].tolist()
            colours |= {(previous, t): green for t, green in zip(tokens, are_green, strict=True)}
        return colours

    def z_score(self, ids: Sequence[int], vocab_size: int) -> float:
        """How many standard deviations greener than chance a text is. No model is needed."""
        colours = self.colours(ids, vocab_size)
        return self.z_of(green=sum(colours.values()), pairs=len(colours))

    def z_of(self, green: int, pairs: int) -> float:
        expected = self.gamma * pairs
        deviation = math.sqrt(pairs * self.gamma * (1 - self.gamma))
        return (green - expected) / deviation if pairs else 0.0
