"""Rules that steer by a difference: from a weaker model, or from the model under another prompt."""

import math
from dataclasses import dataclass, field

from torch import Tensor

from decodelib.limits import check_number
from decodelib.model.language_model import LanguageModel, Prompt
from decodelib.model.reader import Reader
from decodelib.rules.history import History


def second_opinion(reader: Reader, ids: list[int], logits: Tensor) -> Tensor:
    """The reader's log-probabilities for the token after `ids`, to set against `logits`. -> (V,)"""
    if (size := reader.lm.tokenizer.vocab_size) != len(logits):
        raise ValueError(
            f"{reader.lm.name} has {size:,} tokens, and the model that is writing has "
            f"{len(logits):,}. The two must share a vocabulary."
        )
    return reader.next_logits(ids).log_softmax(dim=-1)


@dataclass
class Contrastive:
    """Prefer what the model likes more than an amateur does, among the tokens that it likes."""

    amateur_lm: LanguageModel
    alpha: float = 0.1
    reader: Reader = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_number("Contrastive alpha", self.alpha, 0, 1)
        self.reader = Reader(self.amateur_lm)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        expert = logits.log_softmax(dim=-1)  # (V,)
        amateur = second_opinion(self.reader, history.required_by(self), logits)  # (V,)
        plausible = expert.exp() >= self.alpha * expert.max().exp()
        return (expert - amateur).masked_fill(~plausible | expert.isinf(), -math.inf)


@dataclass
class Guidance:
    """Go `scale` times as far from the negative prompt's prediction as the real prompt does."""

    lm: LanguageModel
    negative_prompt: Prompt
    scale: float
    reader: Reader = field(init=False, repr=False, compare=False)
    negative_ids: list[int] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        check_number("Guidance scale", self.scale, 0, 100)
        self.reader = Reader(self.lm)
        self.negative_ids = self.lm.prompt_ids(self.negative_prompt)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        wanted = logits.log_softmax(dim=-1)  # (V,)
        unwanted = second_opinion(self.reader, self.negative_ids + history.generated, logits)
        guided = unwanted + self.scale * (wanted - unwanted)
        return guided.masked_fill(wanted.isinf(), -math.inf)  # what was removed stays removed
