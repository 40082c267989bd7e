"""What the explorers that look inside GPT-2 share."""

from collections.abc import Iterator

from torch import Tensor

from decodelib.model.gpt2 import GPT2
from decodelib.model.language_model import LanguageModel


def our_gpt2(lm: LanguageModel) -> GPT2:
    if not isinstance(lm.net, GPT2):
        raise ValueError(f"This explorer looks inside GPT-2, and {lm.name} is another design.")
    return lm.net


def residual_stream(
    net: GPT2, ids: Tensor, positions: Tensor, mask: Tensor | None
) -> Iterator[Tensor]:
    """The (1, T, C) vectors before each block and after the last, for any positions and mask."""
    x = net.wte(ids) + net.wpe(positions)
    for block in net.h:
        yield x
        x = block(x, mask, cache=None, maps=None, last=None)
    yield x
