"""How long each step of a text took."""

from collections.abc import Sequence

from decodelib.decoding.trace import Trace
from decodelib.show.views.html import Html, current, join, sets, share, tag


def time_ceiling(traces: Sequence[Trace]) -> float:
    """The top of a time axis. One hiccup of the machine must not flatten all the other bars."""
    *rest, slowest = sorted(step.seconds for trace in traces for step in trace.steps)
    return min(slowest, 1.5 * rest[-1]) if rest else slowest


def time_bars(trace: Trace, slots: int, ceiling: float, selected: int | None = None) -> Html:
    """An upright bar for each step. If one is selected, a click on another moves "step"."""
    times = [f"step {i + 1}: {1000 * step.seconds:.1f} ms" for i, step in enumerate(trace.steps)]
    columns = [
        tag(
            "span",
            tag("i", style=f"height:{share(min(1, step.seconds / ceiling))}"),
            kind="over" if step.seconds > ceiling else None,
            style=f"width:{100 / slots:.3f}%",
            title=times[i],
            **current(i == selected),
            **({} if selected is None else sets(step=i + 1)),
        )
        for i, step in enumerate(trace.steps)
    ]
    return join(
        tag("p", f"{1000 * ceiling:.0f} ms", kind="key"),
        tag("div", columns, kind="times", role="img", aria_label="; ".join(times)),
        tag("p", tag("span", "step 1"), tag("span", f"step {slots}"), kind="key ends"),
    )
