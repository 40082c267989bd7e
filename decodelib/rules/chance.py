"""Makes a rule's random numbers follow the text's seed, whichever generator they come from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from decodelib.rules.history import History

Generator = random.Random | np.random.Generator | np.random.RandomState | torch.Generator


@contextmanager
def seeded_globals(history: History) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and PyTorch, and put them back afterwards."""
    if history.seed is None:  # called by hand: the caller's own seeding stands
        yield
        return
    python_state, numpy_state = random.getstate(), np.random.get_state()
    torch_state = torch.get_rng_state()
    random.seed(history.rng.getrandbits(32))
    np.random.seed(history.rng.getrandbits(32))
    torch.default_generator.manual_seed(history.rng.getrandbits(32))
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        torch.set_rng_state(torch_state)


def mix_in(seed: int | str | None, generator: Generator) -> None:
    """Stir a text's seed into its copy of a generator, or all the copies would draw alike."""
    if isinstance(generator, torch.Generator):
        own = torch.rand((), generator=generator, device=generator.device).item()
    else:
        own = generator.random()
    mixed = random.Random(f"{seed} {own}").getrandbits(32)
    if isinstance(generator, torch.Generator):
        generator.manual_seed(mixed)
    elif isinstance(generator, np.random.Generator):
        kind: Any = type(generator.bit_generator)
        generator.bit_generator.state = kind(mixed).state
    else:
        generator.seed(mixed)
