"""Sorting, through NumPy: on a CPU it is ten times as quick at it as torch."""

import numpy as np
import torch
from torch import Tensor

ROUNDING = 3e-8  # so that float32 cannot make 0.5 + 0.3 fall short of 0.8


def sort_descending(values: Tensor) -> Tensor:
    """values.sort(descending=True).values. (V,) -> (V,)"""
    return torch.from_numpy(np.sort(values.numpy(force=True))).flip(0)


def argsort(values: Tensor) -> Tensor:
    """values.argsort(): the ids, smallest value first. (V,) -> (V,)"""
    return torch.from_numpy(values.numpy(force=True).argsort())


def likeliest_first(probs: Tensor) -> Tensor:
    """The ids of the N tokens that have a chance. Equals stay in order of id. (V,) -> (N,)"""
    p = probs.float().numpy(force=True)
    ids = np.flatnonzero(p > 0)
    # Positive floats sort as their bits do, so one whole number can hold both sort keys.
    keys = (-p[ids].view(np.int32).astype(np.int64) << 32) + ids
    return torch.from_numpy(np.sort(keys) & 0xFFFF_FFFF)


def running_totals(probs: Tensor) -> Tensor:
    """probs.cumsum(dim=-1), but for rounding: the last is sure to reach 1. (V,) -> (V,)"""
    totals = probs.cumsum(dim=-1, dtype=torch.float64)
    return totals.add_(1 - totals[-1].item() + ROUNDING)
