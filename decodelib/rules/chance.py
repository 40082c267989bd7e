"""Makes a rule that calls random.random() or torch.rand() follow the text's seed."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from decodelib.rules.history import History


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
