"""Lesson 14: Mirostat's limit, steering a text towards its target."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from decodelib.decoding.loop import stream
from decodelib.decoding.trace import Trace
from decodelib.model.language_model import LanguageModel
from decodelib.rules.constraints import MinLength
from decodelib.rules.samplers import Mirostat
from decodelib.show.controls.stock import float_slider, seed_box, step_slider, text_box
from decodelib.show.labels import counted, quoted
from decodelib.show.live.explorer import Explorer
from decodelib.show.views.html import Html, join, key, tag, verdict
from decodelib.show.views.prose import prose
from decodelib.show.views.traces import growing, step_spans, trace_note, trace_prompt

TOKENS = 80


def course_chart(limits: list[float], drawn: list[float], tau: float, index: int) -> Html:
    """A bar for each token's surprisal, under the line of the limit. All are in bits."""
    top, width = math.ceil(max(*limits, *drawn, tau)), 1000 / TOKENS

    def height(bits: float) -> str:
        return f"{100 * (1 - max(bits, 0) / top):.1f}"

    def column(i: int) -> str:
        return f"M{i * width + 1:.0f} 100V{height(drawn[i])}h{width - 2:.0f}V100"

    line = "".join(f"V{height(mu)}h{width}" for mu in limits)
    shapes = [
        tag("path", d="".join(map(column, range(len(drawn)))), kind="all"),
        tag("path", d=column(index), kind="chosen"),
        tag("path", d=f"M0 {height(limits[0])}{line}", kind="limit"),
        tag("path", d=f"M0 {height(tau)}H1000", kind="aim"),
    ]
    about = "Bars: each token's surprisal. Solid line: the limit μ. Dashed: the target τ."
    drawing = tag("svg", shapes, viewBox="0 0 1000 100", preserveAspectRatio="none")
    chart = tag("div", drawing, kind="curve tall", role="img", aria_label=about)
    return join(key(f"{about} The height is {top} bits."), chart)


def mirostat_view(lm: LanguageModel, trace: Trace, step: int) -> Html:
    rule, index = trace.rules[-1], step - 1
    assert isinstance(rule, Mirostat)
    limits = [rule.mu(trace.history(i)) for i in range(len(trace.steps))]
    drawn = [abs(math.log2(each.probability)) for each in trace.steps]
    left = int(trace.stages(index)[-1].isfinite().sum())
    return join(
        prose("Text", trace_prompt(lm, trace), step_spans(trace, index), lines=5),
        course_chart(limits, drawn, rule.tau, index),
        verdict(
            f"μ = {limits[index]:.2f} leaves {counted(left, 'token')}, and "
            f"{quoted(lm.tokenizer, trace.tokens[index])} is drawn with {drawn[index]:.2f} bits. "
            f"The mean so far is {np.mean(drawn[:step]):.2f}, for a target of {rule.tau:g}."
        ),
        trace_note(lm, trace),
    )


def mirostat_explorer(
    lm: LanguageModel, prompt: str = "The old lighthouse keeper opened the door and"
) -> Explorer:
    step = step_slider("Token")

    def write(prompt: str, seed: int, tau: float, eta: float) -> Iterator[Trace]:
        rule = Mirostat(round(tau, 6), round(eta, 6))
        return growing(stream(lm, prompt, [MinLength(TOKENS), rule], TOKENS, seed))

    return Explorer(
        "Mirostat steering a text",
        partial(mirostat_view, lm),
        write,
        inputs={
            "prompt": text_box(prompt, width=700),
            "seed": seed_box(),
            "tau": float_slider("Target τ", 3.0, 0.5, 10, 0.1, 300),
            "eta": float_slider("Rate η", 0.1, 0, 1, 0.01, 300),
        },
        controls={"step": step},
        fit=lambda trace: setattr(step, "max", len(trace.steps)),
    )
