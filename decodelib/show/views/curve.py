"""A distribution's running total over the whole vocabulary, and where a filter cuts it."""

import math

import numpy as np
from torch import Tensor

from decodelib.rules.ranking import sort_descending
from decodelib.show.labels import percent
from decodelib.show.views.html import Html, join, key, share, tag

POINTS = 60


def cumulative_curve(probs: Tensor, alive: Tensor, name: str, p: float | None = None) -> Html:
    """`probs` (V,) is what the rule was given, and `alive` (V,) what it kept. `p` is its aim."""
    totals = sort_descending(probs).double().cumsum(dim=-1).numpy()  # (V,)
    given, kept = probs.numpy(), probs.numpy()[alive.numpy()]
    first = int(np.count_nonzero(given > kept.max())) + 1
    last = int(np.count_nonzero(given > kept.min()) + np.count_nonzero(kept == kept.min()))

    def across(rank: float) -> float:
        """Ranks go by ratio, or the few tokens that matter would share one pixel."""
        return math.log(rank) / math.log(len(totals) + 1)

    def steps(first: int, last: int) -> str:
        """A path that rises by each token's probability, and stays level until the next token."""
        ranks = np.unique(np.geomspace(first, last, POINTS).round().astype(int)).tolist()
        moves = (f"H{1000 * across(r):.0f}V{100 * (1 - totals[r - 1]):.1f}" for r in ranks)
        return f"M{1000 * across(first):.0f} 100{''.join(moves)}H{1000 * across(last + 1):.0f}V100"

    shapes = [
        tag("path", d=steps(1, len(totals)), kind="all"),
        tag("path", d=steps(first, last), kind="kept"),
        tag("path", d=f"M0 {100 * (1 - p):.1f}H1000", kind="aim") if p else None,
    ]
    ticks = [
        tag("span", f"{10**n:,}", style=f"left:{share(across(10**n))}")
        for n in range(int(math.log10(len(totals))) + 1)
    ]
    ranks = f"rank {first:,}" if first == last else f"ranks {first:,} to {last:,}"
    among = "" if len(kept) == last - first + 1 else f"{len(kept):,} of "
    summary = f"{name} keeps {among}{ranks}: {percent(min(1, kept.sum(dtype=float)))}."
    drawing = tag("svg", shapes, viewBox="0 0 1000 100", preserveAspectRatio="none")
    return join(
        key(f"Running total by rank. {summary}"),
        tag("div", drawing, kind="curve", role="img", aria_label=summary, title=summary),
        tag("p", ticks, kind="key ticks", aria_hidden="true"),
    )
