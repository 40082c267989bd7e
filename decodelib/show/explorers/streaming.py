"""Lessons 00 and 08: text as it is written, and a context that overflows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from decodelib.decoding.loop import stream
from decodelib.decoding.trace import Trace
from decodelib.model.language_model import LanguageModel
from decodelib.rules.constraints import MinLength
from decodelib.rules.filters import Temperature, TopP
from decodelib.rules.protocol import Rule
from decodelib.show.canvas import Canvas
from decodelib.show.controls import notched, seed_box, step_slider, text_box
from decodelib.show.explorer import Explorer
from decodelib.show.labels import counted
from decodelib.show.runner import SELDOM
from decodelib.show.theme import GREY
from decodelib.show.views.bars import bars
from decodelib.show.views.chips import chips
from decodelib.show.views.prose import Span, note, prose
from decodelib.show.views.traces import (
    ending,
    growing,
    time_bars,
    time_ceiling,
    trace_note,
    trace_spans,
)

READABLE = (Temperature(0.8), TopP(0.9))
WINDOW_STEPS = 24


def stream_view(lm: LanguageModel, trace: Trace) -> str:
    canvas = Canvas(300, "A text as it is written, token by token")
    prose(canvas, trace_spans(lm, trace), top=0, lines=7)
    canvas.line((8, 176), (852, 176), colour=GREY)
    canvas.text(8, 196, "The latest tokens", 14, faint=True)
    latest = trace.tokens[-8:]
    chips(canvas, lm.tokenizer, latest, top=204, lines=1, selected=len(latest) - 1)
    first, *later = (step.seconds for step in trace.steps)
    speed = f", then {len(later) / sum(later):.0f} tokens a second" if later else ""
    canvas.text(8, 264, ending(trace), bold=True)
    canvas.text(8, 288, f"First token after {first * 1000:.0f} ms{speed}.", 14, faint=True)
    note(canvas, trace_note(lm, trace), 288, 440)
    return canvas.svg()


def stream_explorer(
    lm: LanguageModel,
    prompt: str = "Once upon a time, in a small village by the sea,",
    rules: Sequence[Rule] = READABLE,
    stop: str | None = None,
    seed: int = 0,
) -> Explorer:
    """Watch the model write. Giving `stop` adds boxes for a stop string and a minimum length."""

    def write(prompt: str, seed: int, most: int, stop: str = "", least: int = 0) -> Iterator[Trace]:
        stops = [stop.replace("\\n", "\n")] if stop else []  # a one-line box cannot hold a newline
        all_rules: list[Rule] = [MinLength(least), *rules]
        return growing(stream(lm, prompt, all_rules, most, seed, stops, keep_logits=False))

    inputs = {"prompt": text_box(prompt, width=700), "seed": seed_box(seed)}
    inputs["most"] = notched("Max tokens", 60, [1, 10, 30, 60, 120, 250, 500, 1000])
    if stop is not None:
        inputs["least"] = notched("Min tokens", 0, [0, 5, 10, 30, 60, 120])
        inputs["stop"] = text_box(stop, "Stop at", 150)
    return Explorer("streaming", partial(stream_view, lm), write, inputs)


def window_view(lm: LanguageModel, trace: Trace, step: int) -> str:
    index = step - 1
    history, current = trace.history(index), trace.steps[index]
    lost, decode = current.cropped, lm.tokenizer.decode
    canvas = Canvas(350, "A context window sliding over a text")
    spans = [
        Span(decode(history[:lost][-40:]), faint=True, struck=True),
        Span(decode(history[lost:])),
    ]
    prose(canvas, [*spans, Span(decode([current.token]), selected=True)], top=0, lines=4)
    canvas.text(
        8, 122, f"Sees {counted(len(history) - lost, 'token')}; {lost:,} struck out.", bold=True
    )
    assert current.logits is not None
    probs = current.logits.softmax(dim=-1)
    bars(canvas, lm.tokenizer, probs, None, 124, 0, 420, 7, ("", ""), chosen=current.token)
    canvas.text(450, 122, "Time for each step", bold=True)
    ceiling = time_ceiling([trace])
    time_bars(canvas, trace, (440, 148, 410, 176), WINDOW_STEPS, ceiling, selected=index)
    return canvas.svg()


def window_explorer(lm: LanguageModel, prompt: str, window: int = 48) -> Explorer:
    """Greedy decoding with the context shrunk, so that it overflows within a few steps."""
    step = step_slider()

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
            "window": notched("Window", window, range(8, 97, 8)),
        },
        controls={"step": step},
        fit=follow,
        repaint_every=SELDOM,
    )
