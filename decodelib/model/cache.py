"""The KV cache: every layer's keys and values for the tokens read so far."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor


class KVCache:
    """Allocated once, so a step writes one slot instead of copying the whole past."""

    def __init__(
        self,
        layers: int,
        rows: int,
        heads: int,
        capacity: int,
        head_size: int,
        device: torch.device,
    ) -> None:
        # (layers, keys and values, B, H, slots, D)
        self.store = torch.empty(layers, 2, rows, heads, capacity, head_size, device=device)
        self.capacity = capacity
        self.length = 0  # slots in use; the model advances it once every layer has written

    def append(self, layer: int, kv: Tensor) -> Tensor:
        """Store new keys and values, return all so far. (2, B, H, T, D) -> (2, B, H, S, D)"""
        start, end = self.length, self.length + kv.shape[-2]
        if end > self.capacity:
            raise ValueError(f"The cache has room for {self.capacity} tokens, not {end}.")
        self.store[layer, ..., start:end, :] = kv
        return self.store[layer, ..., :end, :]

    def __deepcopy__(self, memo: dict[int, object]) -> "KVCache":
        """Copy only the slots in use: the others take no memory until they are written."""
        twin = copy.copy(self)
        twin.store = torch.empty_like(self.store)
        twin.store[..., : self.length, :] = self.store[..., : self.length, :]
        return twin

    def __repr__(self) -> str:
        return f"<a cache that holds {self.length} of {self.capacity} tokens>"

    def truncate(self, length: int) -> None:
        """Forget all but the first `length` tokens. Later appends overwrite the rest."""
        self.length = min(self.length, length)

    def select(self, rows: Sequence[int], shared: Sequence[int]) -> None:
        """Keep, repeat or reorder rows. Row i already has the first shared[i] slots of rows[i]."""
        old = self.store
        if len(rows) > old.shape[2]:
            self.store = old.new_empty(*old.shape[:2], len(rows), *old.shape[3:])
            for target, source in enumerate(rows):
                self.store[:, :, target, :, : self.length] = old[:, :, source, :, : self.length]
            return
        # Read every source before writing any target: two beams may swap places.
        tails = {
            target: old[:, :, source, :, shared[target] : self.length].clone()
            for target, source in enumerate(rows)
            if target != source
        }
        for target, tail in tails.items():
            old[:, :, target, :, shared[target] : self.length] = tail
        self.store = old[:, :, : len(rows)]
