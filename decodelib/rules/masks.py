"""Ways to remove tokens. Each returns new logits, with -inf for the removed ones."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor


def keep_only(logits: Tensor, tokens: ArrayLike) -> Tensor:
    """Remove every token but these. (V,) -> (V,)"""
    ids = torch.from_numpy(np.asarray(tokens, dtype=np.int64))
    return torch.full_like(logits, -math.inf).scatter_(0, ids, logits.gather(0, ids))


def keep_likeliest(logits: Tensor, count: int) -> Tensor:
    """Remove all but the `count` largest. A tie goes to the higher id, as in transformers."""
    z = logits.numpy(force=True)  # (V,)
    cut = np.partition(z, -count)[-count]
    kept, surplus = remove_below(logits, float(cut)), np.count_nonzero(z >= cut) - count
    return remove(kept, np.flatnonzero(z == cut)[:surplus].tolist()) if surplus else kept


def remove(logits: Tensor, tokens: list[int]) -> Tensor:
    """Remove these tokens. (V,) -> (V,)"""
    return logits.index_fill(0, torch.tensor(tokens, dtype=torch.long), -math.inf)


def remove_below(logits: Tensor, cut: float | Tensor) -> Tensor:
    """Remove every token whose logit is less than `cut`. (V,) -> (V,)"""
    just_below = np.nextafter(np.float32(float(cut)), np.float32(-math.inf))
    return torch.threshold(logits, float(just_below), -math.inf)  # quicker than masked_fill


def go_on_or_end(logits: Tensor, going_on: Tensor, eos_ids: Sequence[int]) -> Tensor:
    """For a text that is complete, and may still grow. (V,), (V,) removed where it may not -> (V,)

    A model that has written " Paris" wants a comma or a full stop, not EOS. Any token that cannot
    go on says that this text is over, so EOS gets the probability of all of them.
    """
    eos = max(eos_ids, key=lambda token: logits[token].item())
    if logits[eos] == -math.inf:  # an earlier rule forbids ending here
        return going_on
    going_on = remove(going_on, list(eos_ids))
    going_on[eos] = logits.masked_fill(going_on > -math.inf, -math.inf).logsumexp(dim=-1)
    return going_on
