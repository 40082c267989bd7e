"""A beam that is still growing, and what its rules make of each step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from decodelib.decoding.pruning import Candidate
from decodelib.rules.history import History
from decodelib.rules.masks import remove
from decodelib.rules.own import OwnRules
from decodelib.rules.protocol import NoTokenLeft


@dataclass(frozen=True)
class LiveBeam:
    """A text that is still growing, with its own copy of the rules."""

    history: History
    rules: OwnRules
    log_prob: float = 0.0

    def child(self, candidate: Candidate, ruled: Tensor) -> "LiveBeam":
        """This beam with one more token. `ruled` (V,) is what the rules made of this step."""
        probability = ruled.softmax(dim=-1)[candidate.token].item()
        history = self.history.extended(candidate.token, probability)
        return LiveBeam(history, self.rules.fork(), candidate.log_prob)


def ruled_log_probs(logits: Tensor, live: list[LiveBeam]) -> Tensor:
    """(beams, V) -> (beams, V). A beam that the rules leave no token dies; the rest go on."""
    rows, dead_ends = [], []
    for log_probs, beam in zip(logits.log_softmax(dim=-1), live, strict=True):
        try:
            ruled = beam.rules.stages(log_probs, beam.history)[-1]
            rows.append(forced_end_is_free(ruled, beam.history.eos_ids))
        except NoTokenLeft as error:
            dead_ends.append(error)
            rows.append(torch.full_like(log_probs, -math.inf))
    if len(dead_ends) == len(live):
        raise dead_ends[0]
    return torch.stack(rows)


def forced_end_is_free(ruled: Tensor, eos_ids: Sequence[int]) -> Tensor:
    """If only EOS is left, the rules ended this text, and the model's view of that is no matter."""
    if remove(ruled, list(eos_ids)).max() == -math.inf:
        return ruled.log_softmax(dim=-1)
    return ruled
