"""Lesson 11: what a constraint allows at each step, and how much it throws away."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from decodelib.decoding.loop import stream
from decodelib.decoding.trace import Trace
from decodelib.model.language_model import LanguageModel
from decodelib.show.controls.dials import dials, rules_for
from decodelib.show.controls.stock import menu, seed_box, step_slider, text_area, text_box
from decodelib.show.explorers.specs import KINDS
from decodelib.show.labels import percent
from decodelib.show.live.explorer import Explorer
from decodelib.show.views.bars import kept_mass, ruled_bars
from decodelib.show.views.html import Html, join, key, note, tag
from decodelib.show.views.prose import prose
from decodelib.show.views.traces import ending, growing, step_spans, trace_note, trace_prompt

FREE_TOKENS, MOST_TOKENS = 40, 500  # for a text that need not end, and for one that must
UNFINISHED = "The rule lets it go on for ever. Set a maxLength, a maximum or a count such as {1,9}."


def discarded_mass(trace: Trace, index: int) -> float:
    """The share of the model's probability that the trace's first rule removed at one step."""
    logits, constrained = trace.stages(index, trace.rules[:1])
    return 1 - kept_mass(logits.softmax(dim=-1), constrained > -torch.inf)


def must_end(rule: object) -> bool:
    return getattr(rule, "must_end", False)


def constraint_view(lm: LanguageModel, data: tuple[Trace, list[float]], step: int) -> Html:
    trace, discarded = data
    # The bars show the constraint alone; any temperature then picks among what it left.
    stages = trace.stages(step - 1, trace.rules[:1])
    spans = step_spans(trace, step - 1, discarded)
    legend = (
        f"Taller shading, more mass discarded. The boxed step: {percent(discarded[step - 1])}. "
    )
    return join(
        prose("Text", trace_prompt(lm, trace), spans, lines=3, kind="removed"),
        key(legend, tag("b", ending(trace))),
        ruled_bars(lm.tokenizer, stages, count=6, chosen=trace.steps[step - 1].token),
        note(UNFINISHED if must_end(trace.rules[0]) and trace.stop_reason == "length" else ""),
        trace_note(lm, trace),
    )


def constraint_explorer(
    lm: LanguageModel,
    prompt: str = "The first Moon landing took place on",
    kind: str = "Regex",
    spec: str = "",
) -> Explorer:
    """Step through a constrained text. Choices and banned words are separated by |."""
    step, kinds = step_slider(), menu("Rule", KINDS, 170)
    kinds.value = kind
    box = text_area(spec or KINDS[kind][1], "Details", width=648)
    drafts = {kind: box.value}  # what the student typed for each kind, so that switching loses none

    def switch_kind(change: Any) -> None:
        drafts[change.old] = box.value
        box.value = drafts.get(change.new, KINDS[change.new][1])

    def write(
        prompt: str, seed: int, kind: str, spec: str, temperature: float
    ) -> Iterator[tuple[Trace, list[float]]]:
        rules = [KINDS[kind][0](lm.tokenizer, spec, prompt), *rules_for(temperature=temperature)]
        tokens = (
            MOST_TOKENS if must_end(rules[0]) else FREE_TOKENS + len(getattr(rules[0], "ids", ()))
        )
        discarded: list[float] = []
        for trace in growing(stream(lm, prompt, rules, tokens, seed)):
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
