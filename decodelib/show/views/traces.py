"""A generation, whole or one step at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from decodelib.decoding.loop import Stream
from decodelib.decoding.trace import Trace
from decodelib.measure.distributions import bits
from decodelib.model.language_model import LanguageModel
from decodelib.rules.protocol import Rule
from decodelib.show.canvas import Canvas
from decodelib.show.labels import counted, label
from decodelib.show.theme import BLUE, INK, ORANGE
from decodelib.show.views.bars import ruled_bars
from decodelib.show.views.prose import Span, prompt_note, prompt_span

FULL_SHADE_BITS = 8
ENDINGS = {
    "eos": "ended by EOS",
    "stop": "ended by a stop string",
    "length": "cut short by the token limit",
    None: "not finished",
}


def snapshot(trace: Trace) -> Trace:
    """A copy that stays as it is while the loop goes on."""
    return replace(trace, steps=list(trace.steps))


def growing(stream: Stream) -> Iterator[Trace]:
    """The trace after each step, for an explorer to draw."""
    for _ in stream:
        stream.row.rules.check_repeatable()  # Run must give the same text every time
        yield snapshot(stream.trace)


def trace_spans(
    lm: LanguageModel,
    trace: Trace,
    selected: int | None = None,
    levels: Sequence[float] = (),
    colour: str = BLUE,
) -> list[Span]:
    """The prompt, then a span for each step."""
    spans = [prompt_span(lm, trace.prompt_tokens, 120)]
    for i, step in enumerate(trace.steps):
        text = step.text or (label(lm.tokenizer, step.token) if i == selected else "")
        if step.token in lm.tokenizer.eos_ids:
            text = step.text + "‹EOS›"
        spans.append(
            Span(text, selected=i == selected, colour=colour, level=levels[i] if levels else 0)
        )
    return spans


def surprisal_levels(trace: Trace) -> list[float]:
    return [min(1.0, bits(step.log_prob) / FULL_SHADE_BITS) for step in trace.steps]


def ending(trace: Trace) -> str:
    return f"{counted(len(trace.steps), 'token')}: {ENDINGS[trace.stop_reason]}."


def trace_note(lm: LanguageModel, trace: Trace) -> str:
    return prompt_note(lm, trace.prompt_tokens, trace.cropped)


def step_bars(
    canvas: Canvas,
    trace: Trace,
    index: int,
    top: int,
    count: int,
    rules: Sequence[Rule] | None = None,
) -> None:
    """Replay one step on its stored logits, under the trace's own rules or others."""
    replayed = trace.stages(index, rules)
    ruled_bars(canvas, trace.tokenizer, replayed, top, count, trace.steps[index].token)


def time_ceiling(traces: Sequence[Trace]) -> float:
    """The top of a time axis. One hiccup of the machine must not flatten all the other bars."""
    *rest, slowest = sorted(step.seconds for trace in traces for step in trace.steps)
    return min(slowest, 1.5 * rest[-1]) if rest else slowest


def time_bars(
    canvas: Canvas,
    trace: Trace,
    box: tuple[int, int, int, int],
    slots: int,
    ceiling: float,
    colour: str = BLUE,
    selected: int | None = None,
) -> None:
    """A bar for each step's time, in a (left, top, width, height) box, with labels below it."""
    left, top, width, height = box
    left, width = left + 58, width - 58
    for i, step in enumerate(trace.steps):
        bar = height * min(1, step.seconds / ceiling)
        x, fill = left + i * width / slots, ORANGE if i == selected else colour
        outline = INK if i == selected else None
        canvas.rect(x + 2, top + height - bar, width / slots - 2, bar, fill, outline=outline)
        if step.seconds > ceiling:
            canvas.text(x + 1 + width / slots / 2, top, "▲", 11, "middle")
    canvas.line((left, top), (left, top + height), (left + width, top + height))
    canvas.text(left - 5, top + 11, f"{ceiling * 1000:.0f} ms", 13, "end")
    canvas.text(left - 5, top + height, "0", 13, "end")
    canvas.text(left, top + height + 16, "step 1", 13, faint=True)
    canvas.text(left + width, top + height + 16, f"step {slots}", 13, "end", faint=True)
