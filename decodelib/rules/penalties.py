"""Rules that look at the history, prompt included, to discourage repeats."""

from dataclasses import dataclass

import torch
from torch import Tensor

from decodelib.limits import check_count, check_number
from decodelib.rules.history import History
from decodelib.rules.masks import remove
from decodelib.rules.protocol import pure


def token_counts(history: History, vocab_size: int) -> Tensor:
    """How often each token occurs in the history. -> (V,)"""
    return torch.tensor(history, dtype=torch.long).bincount(minlength=vocab_size)


@pure
@dataclass(frozen=True)
class RepetitionPenalty:
    """Scale down the logit of every token seen so far. 1 changes nothing."""

    penalty: float

    def __post_init__(self) -> None:
        check_number("RepetitionPenalty penalty", self.penalty, 1e-3, 1e3)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        seen = token_counts(history, len(logits)) > 0  # (V,)
        # Dividing a negative logit would raise it, so those are multiplied.
        penalised = torch.where(logits < 0, logits * self.penalty, logits / self.penalty)
        return torch.where(seen, penalised, logits)


@pure
@dataclass(frozen=True)
class FrequencyPenalty:
    """Subtract a from a token's logit for each time that it has occurred."""

    a: float

    def __post_init__(self) -> None:
        check_number("FrequencyPenalty a", self.a, -1e3, 1e3)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        counts = token_counts(history, len(logits))  # (V,)
        return logits - self.a * counts


@pure
@dataclass(frozen=True)
class PresencePenalty:
    """Subtract a from the logit of every token that has occurred, however often."""

    a: float

    def __post_init__(self) -> None:
        check_number("PresencePenalty a", self.a, -1e3, 1e3)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        seen = token_counts(history, len(logits)) > 0  # (V,)
        return torch.where(seen, logits - self.a, logits)


@pure
@dataclass(frozen=True)
class NoRepeatNgram:
    """Remove every token that would complete a run of n tokens that has occurred before."""

    n: int

    def __post_init__(self) -> None:
        check_count("NoRepeatNgram n", self.n, 1, 1024)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        stem = self.n - 1  # an n-gram is a stem of n - 1 tokens, and one more
        ending = history[len(history) - stem :]
        banned = [
            history[i]  # what came next, wherever the text's ending has occurred before
            for i in range(stem, len(history))
            if history[i - stem : i] == ending
        ]
        return remove(logits, banned)
