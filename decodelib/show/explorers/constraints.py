"""Lesson 11: what a constraint allows at each step, and how much it throws away."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from decodelib.decoding.loop import stream
from decodelib.decoding.trace import Trace
from decodelib.model.language_model import LanguageModel
from decodelib.rules.bad_words import BadWords
from decodelib.rules.constraints import Choice, ForceTokens
from decodelib.rules.grammar import JsonSchema, Regex
from decodelib.rules.protocol import Rule
from decodelib.show.canvas import Canvas
from decodelib.show.controls import menu, seed_box, step_slider, text_area, text_box
from decodelib.show.dials import dials, rules_for
from decodelib.show.explorer import Explorer
from decodelib.show.labels import percent
from decodelib.show.theme import RED
from decodelib.show.views.bars import kept_mass
from decodelib.show.views.prose import note, prose
from decodelib.show.views.traces import ending, growing, step_bars, trace_note, trace_spans

# How to read the text box for each kind of constraint, and an example to start from.
KINDS: dict[str, tuple[Callable[[Any, str], Rule], str]] = {
    "Regex": (Regex, r" \d{4}-\d{2}-\d{2}"),
    "Choice": (
        lambda tokenizer, text: Choice(tokenizer, text.split("|")),
        " Monday| Friday| a rainy day",
    ),
    "BadWords": (lambda tokenizer, text: BadWords(tokenizer, text.split("|")), "July|June|the"),
    "ForceTokens": (
        lambda tokenizer, text: ForceTokens(tokenizer.encode(text)),
        " a Tuesday, because",
    ),
    "JsonSchema": (
        JsonSchema,
        '{"type": "object", "properties": {"year": {"type": "integer", "minimum": 1900, '
        '"maximum": 2100}}, "required": ["year"], "additionalProperties": false}',
    ),
}


def discarded_mass(trace: Trace, index: int) -> float:
    """The share of the model's probability that the trace's first rule removed at one step."""
    logits, constrained = trace.stages(index, trace.rules[:1])
    return 1 - kept_mass(logits.softmax(dim=-1), constrained > -torch.inf)


def constraint_view(lm: LanguageModel, data: tuple[Trace, list[float]], step: int) -> str:
    trace, discarded = data
    canvas = Canvas(345, "The tokens that a constraint allows at one step")
    prose(canvas, trace_spans(lm, trace, step - 1, discarded, RED), top=0, lines=3)
    key = f"Taller shading, more mass discarded. The boxed step: {percent(discarded[step - 1])}."
    canvas.text(8, 90, key, 14, faint=True)
    canvas.text(852, 90, ending(trace), 14, "end", bold=True)
    note(canvas, trace_note(lm, trace), 110)
    # The bars show the constraint alone; any temperature then picks among what it left.
    step_bars(canvas, trace, step - 1, top=114, count=6, rules=trace.rules[:1])
    return canvas.svg()


def constraint_explorer(
    lm: LanguageModel,
    prompt: str = "The first Moon landing took place on",
    kind: str = "Regex",
    spec: str = "",
) -> Explorer:
    """Step through a constrained text. Choices and banned words are separated by |."""
    step, kinds = step_slider(), menu("Rule", KINDS, 170)
    kinds.value = kind
    box = text_area(spec or KINDS[kind][1], "", width=648)
    drafts = {kind: box.value}  # what the student typed for each kind, so that switching loses none

    def switch_kind(change: Any) -> None:
        drafts[change.old] = box.value
        box.value = drafts.get(change.new, KINDS[change.new][1])

    def write(
        prompt: str, seed: int, kind: str, spec: str, temperature: float
    ) -> Iterator[tuple[Trace, list[float]]]:
        rules = [KINDS[kind][0](lm.tokenizer, spec), *rules_for(temperature=temperature)]
        discarded: list[float] = []
        for trace in growing(stream(lm, prompt, rules, 40, seed)):
            discarded = [*discarded, discarded_mass(trace, len(discarded))]
            yield trace, discarded

    kinds.observe(switch_kind, "value")
    return Explorer(
        "a constraint, step by step",
        partial(constraint_view, lm),
        write,
        inputs={
            "prompt": text_box(prompt, width=830),
            "kind": kinds,
            "spec": box,
            **dials(temperature=0.0),
            "seed": seed_box(),
        },
        controls={"step": step},
        fit=lambda data: setattr(step, "max", len(data[0].steps)),
    )
