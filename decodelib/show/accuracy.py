"""Lesson 16's table: methods that were tried on the same problems."""

from collections.abc import Mapping, Sequence

import numpy as np

from decodelib.measure.texts import bootstrap
from decodelib.show.picture import Picture
from decodelib.show.results import with_interval
from decodelib.show.views.html import Content, join, key, kinds, row, scroller, table


def accuracy_table(
    scores: Mapping[str, Sequence[float]], tokens: Mapping[str, float], against: str
) -> Picture:
    """Each method has a score from 0 to 1 for each problem, and its mean tokens for a problem."""
    if against not in scores or len({len(each) for each in scores.values()}) != 1:
        raise ValueError(f"{against!r} must be among the scores, and all must be of one length.")
    rows = []
    for name, own in scores.items():
        gain = bootstrap(np.subtract(own, scores[against], dtype=float).tolist())
        finding = "better" if gain.low > 0 else "worse" if gain.high < 0 else "cannot tell"
        paired: list[Content] = (
            ["", ""] if name == against else [with_interval(gain, 100, 0), finding]
        )
        accuracy = with_interval(bootstrap(own), 100, 0)
        rows.append(
            row(name, f"{tokens[name]:,.0f}", accuracy, *paired, kind=kinds(chosen=name == against))
        )
    header = ["method", "tokens", "right %", f"points over {against}", "finding"]
    html = join(
        key(f"Paired on {len(scores[against]):,} problems, with 95% intervals."),
        scroller("Accuracy", table(header, rows, kind="numbers")),
    )
    return Picture(html, f"Table: each method's accuracy, and its paired difference from {against}")
