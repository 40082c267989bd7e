"""Lessons 00 and 08: text as it is written, and a context that overflows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from decodelib.decoding.loop import stream
from decodelib.decoding.trace import Trace
from decodelib.limits import MAX_NEW_TOKENS
from decodelib.model.language_model import LanguageModel
from decodelib.rules.constraints import MinLength
from decodelib.rules.filters import Temperature, TopP
from decodelib.rules.protocol import Rule
from decodelib.show.controls.notched import Notched
from decodelib.show.controls.own_rules import Given, GivenRules
from decodelib.show.controls.stock import seed_box, step_slider, text_box
from decodelib.show.labels import counted
from decodelib.show.live.explorer import Explorer
from decodelib.show.live.runner import TIMED_REPAINT_SECONDS
from decodelib.show.views.bars import bars
from decodelib.show.views.chips import chips, token_chips
from decodelib.show.views.html import Html, current, join, key, side_by_side, verdict
from decodelib.show.views.prose import prose, span
from decodelib.show.views.timing import time_bars, time_ceiling
from decodelib.show.views.traces import ending, growing, step_spans, trace_note, trace_prompt

READABLE = (Temperature(0.8), TopP(0.9))
WINDOW_STEPS = 24


def stream_view(lm: LanguageModel, trace: Trace) -> Html:
    first, *later = (step.seconds for step in trace.steps)
    speed = f", then {len(later) / sum(later):.0f} tokens a second" if later else ""
    latest = token_chips(lm.tokenizer, trace.tokens, selected=len(trace.steps) - 1)[-8:]
    return join(
        prose("Text", trace_prompt(lm, trace), step_spans(trace), lines=9),
        key("The latest tokens"),
        chips("The latest tokens", latest, lines=4),
        verdict(ending(trace)),
        key(f"First token after {first * 1000:.0f} ms{speed}."),
        trace_note(lm, trace),
    )


def stream_explorer(
    lm: LanguageModel,
    prompt: str = "Once upon a time, in a small village by the sea,",
    rules: Given = READABLE,
    stop: str | None = None,
    seed: int = 0,
) -> Explorer:
    """Watch the model write. Giving `stop` adds boxes for a stop string and a minimum length."""
    own = GivenRules(rules)

    def write(
        prompt: str, seed: int, most: int, stop: str = "", least: int = 0, **settings: float
    ) -> Iterator[Trace]:
        stops = [stop.replace("\\n", "\n")] if stop else []  # a one-line box cannot hold a newline
        all_rules: list[Rule] = [MinLength(least), *own.take(settings)]
        return growing(stream(lm, prompt, all_rules, most, seed, stops, keep_logits=False))

    inputs = {"prompt": text_box(prompt, width=700), "seed": seed_box(seed)}
    inputs["most"] = Notched(
        "Max tokens", 60, [1, 10, 30, 60, 120, 250, 500, 1000], (1, MAX_NEW_TOKENS)
    )
    if stop is not None:
        inputs["least"] = Notched("Min tokens", 0, [0, 5, 10, 30, 60, 120], (1, MAX_NEW_TOKENS))
        inputs["stop"] = text_box(stop, "Stop at", 150)
    return Explorer("streaming", partial(stream_view, lm), write, inputs | own.sliders)


def window_view(lm: LanguageModel, trace: Trace, step: int) -> Html:
    history, chosen, decode = trace.history(step - 1), trace.steps[step - 1], lm.tokenizer.decode
    lost, probs = chosen.cropped, trace.distribution(step - 1, rules=[])
    text = (
        span(decode(history[:lost]), kind="lost"),
        span(decode(history[lost:])),
        span(decode([chosen.token]), **current(True)),
    )
    return join(
        prose("Text", text),
        side_by_side(
            join(
                verdict(f"Sees {counted(len(history) - lost, 'token')}; {lost:,} struck out."),
                bars(lm.tokenizer, {"chance": probs}, count=7, chosen=chosen.token),
            ),
            join(
                verdict("Time for each step"),
                time_bars(trace, WINDOW_STEPS, time_ceiling([trace]), selected=step - 1),
            ),
        ),
    )


def window_explorer(lm: LanguageModel, prompt: str, window: int = 48) -> Explorer:
    """Greedy decoding with the context shrunk, so that it overflows within a few steps."""
    step, sizes = step_slider(), range(8, min(96, lm.context_length) + 1, 8)

    def write(prompt: str, window: int) -> Iterator[Trace]:
        narrow = replace(lm, context_length=window)
        return growing(stream(narrow, prompt, [Temperature(0)], WINDOW_STEPS))

    def follow(trace: Trace) -> None:
        step.max = step.value = len(trace.steps)

    return Explorer(
        "a context that overflows",
        partial(window_view, lm),
        write,
        inputs={
            "prompt": text_box(prompt, width=830),
            "window": Notched("Window", window, sizes, limits=(1, lm.context_length)),
        },
        controls={"step": step},
        fit=follow,
        repaint_every=TIMED_REPAINT_SECONDS,
    )
