"""The insides of the library that lessons open up. `decodelib.teach` hands them on."""

from decodelib.decoding.loop import decode
from decodelib.decoding.pruning import prune
from decodelib.decoding.speculative import accept_or_replace, residual
from decodelib.decoding.text import TextStream
from decodelib.model.cache import KVCache
from decodelib.model.gpt2 import GPT2, Block, Config, attention_weights, causal_mask, untrained
from decodelib.model.precision import rounded

__all__ = [
    "GPT2", "Block", "Config", "KVCache", "TextStream", "accept_or_replace",
    "attention_weights", "causal_mask", "decode", "prune", "residual", "rounded", "untrained",
]  # fmt: skip
