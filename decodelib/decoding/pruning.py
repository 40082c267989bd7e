"""One step of beam search: which continuations go on, which end, and which are dropped."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

Fate = Literal["kept", "pruned", "finished"]


@dataclass(frozen=True)
class Candidate:
    """A branch of the tree: one beam with one more token, and what became of it."""

    parent: int  # which of the previous step's kept candidates it extends
    token: int
    log_prob: float  # of the whole continuation so far, after the rules
    fate: Fate


def prune(totals: Tensor, beams: int, eos_ids: Sequence[int], is_last: bool) -> list[Candidate]:
    """Rank every (beam, token) pair by its (beams, V) total log-probability, and keep the best."""
    candidates, alive = [], 0
    enough = (1 + len(eos_ids)) * beams  # even if every beam's best move is to end
    for rank, (parent, token, total) in enumerate(best_pairs(totals, enough)):
        fate: Fate = "pruned"
        if token in eos_ids or is_last:
            if rank < beams:
                fate = "finished"
        elif alive < beams:
            fate = "kept"
            alive += 1
        candidates.append(Candidate(parent, token, total, fate))
    return candidates


def best_pairs(totals: Tensor, count: int) -> list[tuple[int, int, float]]:
    """(beam, token, total) for the best of the (beams, V) totals, but none that a rule forbade."""
    best = totals.flatten().topk(min(count, totals.numel()))
    return [
        (*divmod(index, totals.shape[1]), total)
        for total, index in zip(best.values.tolist(), best.indices.tolist(), strict=True)
        if total > -math.inf
    ]
