"""Rules that look only at the logits: temperature, and four ways to cut off the tail.

Sorting goes through NumPy, which is several times faster at it than torch.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from decodelib.limits import check_count, check_number
from decodelib.rules.masks import keep_only, remove_below
from decodelib.rules.protocol import History, pure

GREEDY_BELOW = 1e-5  # a smaller temperature is argmax in all but name, and could overflow
ROUNDING = 3e-8  # so that float32 cannot make 0.5 + 0.3 fall short of p = 0.8


def contenders(probs: np.ndarray, p: float) -> np.ndarray:
    """The ids that top-p could keep. All V tokens below (1 - p) / V add up to less than 1 - p."""
    return np.flatnonzero(probs >= (1 - p) / len(probs) / 2)


def enough(probs: np.ndarray, p: float) -> float:
    """The running total that counts as p, given that float32 probabilities do not add up to 1."""
    return p + (probs.sum(dtype=float) - 1) - ROUNDING


def likeliest(ids: np.ndarray, probs: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The ids whose probabilities are the falling values `kept`. A tie goes to the higher id."""
    ids = ids[probs[ids] >= kept[-1]]
    surplus = len(ids) - len(kept)
    return np.delete(ids, np.flatnonzero(probs[ids] == kept[-1])[:surplus]) if surplus else ids


@pure
@dataclass(frozen=True)
class Temperature:
    """Divide the logits by t. Below 1 sharpens, above 1 flattens, and 0 is greedy."""

    t: float

    def __post_init__(self) -> None:
        check_number("Temperature t", self.t, 0, 1e6)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        if self.t < GREEDY_BELOW:  # the limit as t falls to 0: only the leader is left
            return keep_only(logits, [int(logits.numpy(force=True).argmax())])
        return logits / self.t


@pure
@dataclass(frozen=True)
class TopK:
    """Keep the k likeliest tokens, and any that tie with the last of them."""

    k: int

    def __post_init__(self) -> None:
        check_count("TopK k", self.k, 1)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        kth_largest = logits.topk(min(self.k, len(logits)), sorted=False).values.min()
        return remove_below(logits, kth_largest.item())


@pure
@dataclass(frozen=True)
class TopP:
    """Keep the smallest set of likeliest tokens whose probabilities add up to at least p."""

    p: float

    def __post_init__(self) -> None:
        check_number("TopP p", self.p, 0, 1, open_low=True)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        if self.p == 1:
            return logits
        probs = logits.softmax(dim=-1).numpy(force=True)  # (V,)
        ids = contenders(probs, self.p)  # spares sorting the far tail
        ranked = np.sort(probs[ids])[::-1]  # likeliest first
        totals = ranked.cumsum(dtype=float)
        last = totals[:-1].searchsorted(enough(probs, self.p))  # the token that crosses p stays
        return keep_only(logits, likeliest(ids, probs, ranked[: last + 1]))


@pure
@dataclass(frozen=True)
class MinP:
    """Keep the tokens that are at least p times as likely as the likeliest."""

    p: float

    def __post_init__(self) -> None:
        check_number("MinP p", self.p, 0, 1, open_low=True)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        # A ratio of probabilities is a difference of logits.
        return remove_below(logits, logits.max().item() + math.log(self.p))


@pure
@dataclass(frozen=True)
class Typical:
    """Keep the tokens whose surprisal is nearest the entropy, until they add up to p."""

    p: float

    def __post_init__(self) -> None:
        check_number("Typical p", self.p, 0, 1, open_low=True)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        if self.p == 1:
            return logits
        surprisal = -logits.log_softmax(dim=-1)  # (V,)
        probs = logits.softmax(dim=-1)
        entropy = (probs * surprisal).nansum()  # a removed token gives 0 * inf, which counts as 0
        distance = (surprisal - entropy).abs()
        order = torch.from_numpy(distance.numpy(force=True).argsort())  # most typical first
        mass = probs[order].cumsum(dim=-1)
        last_kept = order[torch.searchsorted(mass[:-1], self.p)]
        return logits.masked_fill(distance > distance[last_kept], -math.inf)
