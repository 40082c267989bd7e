"""Rules that look only at the logits: temperature, and four ways to cut off the tail."""

import math
from dataclasses import dataclass

from torch import Tensor

from decodelib.limits import check_count, check_number
from decodelib.rules.history import History
from decodelib.rules.masks import keep_likeliest, keep_only, remove_below
from decodelib.rules.protocol import pure
from decodelib.rules.ranking import argmax, argsort, likeliest_first, running_totals

GREEDY_BELOW = 1e-5  # a smaller temperature is argmax in all but name, and could overflow


@pure
@dataclass(frozen=True)
class Temperature:
    """Divide the logits by t. Below 1 sharpens, above 1 flattens, and 0 is greedy."""

    t: float

    def __post_init__(self) -> None:
        check_number("Temperature t", self.t, 0, 1e6)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        if self.t < GREEDY_BELOW:  # the limit as t falls to 0: only the leader is left
            return keep_only(logits, [argmax(logits)])
        return logits / self.t


@pure
@dataclass(frozen=True)
class TopK:
    """Keep the k likeliest tokens, and any that tie with the last of them."""

    k: int

    def __post_init__(self) -> None:
        check_count("TopK k", self.k, 1)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        if self.k >= len(logits):
            return logits
        kth_largest = logits.topk(self.k).values[-1]
        return remove_below(logits, kth_largest)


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
        probs = likeliest_first(logits.softmax(dim=-1), enough=self.p)
        short_of_p = int((running_totals(probs) < self.p).sum())
        return keep_likeliest(logits, short_of_p + 1)  # the token that crosses p stays


@pure
@dataclass(frozen=True)
class MinP:
    """Keep the tokens that are at least p times as likely as the likeliest."""

    p: float

    def __post_init__(self) -> None:
        check_number("MinP p", self.p, 0, 1, open_low=True)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        # A ratio of probabilities is a difference of logits.
        return remove_below(logits, logits.max() + math.log(self.p))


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
        probs, surprisal = logits.softmax(dim=-1), -logits.log_softmax(dim=-1)  # (V,), (V,)
        entropy = (probs * surprisal).nansum()  # a removed token gives 0 * inf, which counts as 0
        distance = (surprisal - entropy).abs()  # (V,)
        tokens = argsort(distance)  # most typical first
        short_of_p = int((running_totals(probs[tokens]) < self.p).sum())
        last_kept = tokens[short_of_p]  # as in top-p, the token that crosses p stays
        return logits.masked_fill(distance > distance[last_kept], -math.inf)
