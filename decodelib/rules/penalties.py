"""Rules that look at the history, prompt included, to discourage repeats."""

from dataclasses import dataclass

import torch
from torch import Tensor

from decodelib.limits import check_count, check_number
from decodelib.rules.masks import remove
from decodelib.rules.protocol import History, pure


def token_counts(history: History) -> tuple[Tensor, Tensor]:
    """The distinct ids in the history, and how often each occurs. -> (N,), (N,)"""
    return torch.tensor(history, dtype=torch.long).unique(return_counts=True)


@pure
@dataclass(frozen=True)
class RepetitionPenalty:
    """Scale down the logit of every token seen so far. 1 changes nothing."""

    penalty: float

    def __post_init__(self) -> None:
        check_number("RepetitionPenalty penalty", self.penalty, 1e-3, 1e3)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        seen, _ = token_counts(history)
        z = logits[seen]
        # Dividing a negative logit would raise it, so those are multiplied.
        return logits.scatter(0, seen, torch.where(z < 0, z * self.penalty, z / self.penalty))


@pure
@dataclass(frozen=True)
class FrequencyPenalty:
    """Subtract a from a token's logit for each time that it has occurred."""

    a: float

    def __post_init__(self) -> None:
        check_number("FrequencyPenalty a", self.a, -1e3, 1e3)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        seen, counts = token_counts(history)
        return logits.scatter(0, seen, logits[seen] - self.a * counts)


@pure
@dataclass(frozen=True)
class PresencePenalty:
    """Subtract a from the logit of every token that has occurred, however often."""

    a: float

    def __post_init__(self) -> None:
        check_number("PresencePenalty a", self.a, -1e3, 1e3)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        seen, _ = token_counts(history)
        return logits.scatter(0, seen, logits[seen] - self.a)


@pure
@dataclass(frozen=True)
class NoRepeatNgram:
    """Remove every token that would complete a run of n tokens that has occurred before."""

    n: int

    def __post_init__(self) -> None:
        check_count("NoRepeatNgram n", self.n, 1, 1024)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        stem = self.n - 1
        ending = history[len(history) - stem :]  # the n - 1 tokens that the next one would follow
        banned = [history[i] for i in range(stem, len(history)) if history[i - stem : i] == ending]
        return remove(logits, banned)
