"""Scores for a set of texts, each a list of token ids, with intervals."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    """A value, and the range that 95% of resampled values fall in."""

    value: float
    low: float
    high: float


def ngrams(ids: Sequence[int], n: int) -> list[tuple[int, ...]]:
    return [tuple(ids[i : i + n]) for i in range(len(ids) - n + 1)]


def repetition(ids: Sequence[int], n: int = 4) -> float:
    """The share of a text's n-grams that occurred earlier in the same text."""
    runs = ngrams(ids, n)
    return 1 - len(set(runs)) / len(runs) if runs else 0.0


def diversity(texts: Sequence[Sequence[int]], n: int = 2) -> list[float]:
    """For each text, the share of its n-grams that occur just once in all the texts together."""
    runs_by_text = [ngrams(ids, n) for ids in texts]
    counts = Counter(run for runs in runs_by_text for run in runs)
    return [sum(counts[run] == 1 for run in runs) / max(len(runs), 1) for runs in runs_by_text]


def bootstrap(scores: Sequence[float], resamples: int = 2000, seed: int = 0) -> Estimate:
    """The mean, and how much it would vary: redraw the scores with replacement, many times."""
    redrawn = np.random.default_rng(seed).choice(scores, size=(resamples, len(scores)))
    means = redrawn.mean(axis=1)  # (resamples,)
    low, high = np.percentile(means, [2.5, 97.5])
    return Estimate(float(np.mean(scores)), float(low), float(high))
