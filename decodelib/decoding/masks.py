"""Three ways to remove tokens. Each returns new logits, with -inf for the removed ones."""

import math

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor


def keep_only(logits: Tensor, tokens: ArrayLike) -> Tensor:
    """Remove every token but these. (V,) -> (V,)"""
    ids = torch.from_numpy(np.asarray(tokens, dtype=np.int64))
    return torch.full_like(logits, -math.inf).scatter_(0, ids, logits.gather(0, ids))


def remove(logits: Tensor, tokens: list[int]) -> Tensor:
    """Remove these tokens. (V,) -> (V,)"""
    return logits.index_fill(0, torch.tensor(tokens, dtype=torch.long), -math.inf)


def remove_below(logits: Tensor, cut: float) -> Tensor:
    """Remove every token whose logit is less than `cut`. (V,) -> (V,)"""
    just_below = np.nextafter(np.float32(cut), np.float32(-math.inf))
    return torch.threshold(logits, float(just_below), -math.inf)  # quicker than masked_fill
