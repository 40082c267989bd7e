"""Lesson 13: every rule in one place, two settings side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from html import escape
from typing import Any

import ipywidgets as widgets

from decodelib.decoding.export import decodelib_code, transformers_code
from decodelib.decoding.loop import stream
from decodelib.decoding.trace import Trace
from decodelib.model.language_model import LanguageModel
from decodelib.model.loading import load
from decodelib.rules.protocol import Rule
from decodelib.show.canvas import Canvas
from decodelib.show.controls import menu, notched, seed_box, step_slider, text_area, whole
from decodelib.show.dials import rule_chain, rule_label
from decodelib.show.explorer import Explorer
from decodelib.show.labels import quoted, shorten
from decodelib.show.settings import Settings
from decodelib.show.views.prose import note, prose
from decodelib.show.views.traces import (
    ending,
    growing,
    step_bars,
    surprisal_levels,
    trace_note,
    trace_spans,
)

SIDES = ("A", "B")
EXPORTS = ("decodelib", "transformers")


@dataclass(frozen=True)
class Side:
    """A text, and the settings that wrote it."""

    lm: LanguageModel
    prompt: str
    rules: list[Rule]
    tokens: int
    seed: int
    forced: tuple[int, ...] = ()  # the start that a branch keeps
    trace: Trace | None = None

    def write(self) -> Iterator["Side"]:
        steps = stream(self.lm, self.prompt, self.rules, self.tokens, self.seed, start=self.forced)
        return (replace(self, trace=trace) for trace in growing(steps))

    def alternative(self, index: int, rank: int) -> int:
        """The model's choice number `rank` at a step."""
        assert self.trace is not None
        return int(self.trace.distribution(index, rules=[]).topk(rank).indices[-1])

    def branch(self, index: int, rank: int) -> "Side":
        """The same text up to a step, and another token there."""
        assert self.trace is not None
        return replace(self, forced=(*self.trace.tokens[:index], self.alternative(index, rank)))

    def code(self, library: str) -> str:
        script = decodelib_code if library == "decodelib" else transformers_code
        return script(self.lm, self.prompt, self.rules, self.tokens, self.seed, self.forced)


def pick(sides: list[Side], side: int, step: int) -> tuple[int, int]:
    """The nearest side and step that exist: a text may be short, or not yet begun."""
    side = side if sides[side].trace else 0
    trace = sides[side].trace
    assert trace is not None
    return side, min(step, len(trace.steps)) - 1


def playground_view(sides: list[Side], side: int, step: int, rank: int) -> str:
    side, index = pick(sides, side, step)
    canvas = Canvas(365, "Two settings side by side, and one token's distribution")
    for i, each in enumerate(sides):
        left = 8 + 430 * i
        canvas.text(left, 16, shorten(f"{SIDES[i]}: {rule_chain(each.rules)}", 46), 14, bold=True)
        if trace := each.trace:
            spans = trace_spans(
                each.lm, trace, index if i == side else None, surprisal_levels(trace)
            )
            prose(canvas, spans, top=22, lines=5, left=left, width=410)
            canvas.text(left, 158, ending(trace), 13, faint=True)
    chosen = sides[side]
    assert chosen.trace is not None
    step_bars(canvas, chosen.trace, index, top=168, count=4)
    other = quoted(chosen.lm.tokenizer, chosen.alternative(index, rank))
    canvas.text(8, 359, f"Branch puts {other} in the box and writes on.", 14, faint=True)
    note(canvas, trace_note(chosen.lm, chosen.trace), 359, 440)
    return canvas.svg()


def playground(
    *models: LanguageModel | str,
    prompt: str = "The old lighthouse keeper opened the door and",
    rules: Sequence[Rule] = (),
) -> Explorer:
    """Choose among `models`; a name is loaded once chosen. Your own `rules` join the tags."""
    named = {model if isinstance(model, str) else model.name: model for model in models or ["gpt2"]}
    extras = {rule_label(rule)[:30]: rule for rule in rules}
    side, step = menu("Look at", zip(SIDES, (0, 1), strict=True), 130), step_slider("Token", 400)
    rank = whole("Branch to rank", 2, 1, 20, 290)
    panels = [widgets.HTML() for _ in EXPORTS]

    @lru_cache(maxsize=1)  # one extra model in memory at a time
    def model_named(name: str) -> LanguageModel:
        model = named[name]
        return load(model) if isinstance(model, str) else model

    def write(sides: list[Side], which: Sequence[int]) -> Iterator[list[Side]]:
        for i in which:
            for written in sides[i].write():
                sides = [*sides[:i], written, *sides[i + 1 :]]
                yield sides

    def run(
        model: str, prompt: str, seed: int, tokens: int, **settings: list[Rule]
    ) -> Iterator[list[Side]]:
        lm = model_named(model)
        text = lm.chat_prompt([{"role": "user", "content": prompt}]) if lm.chat_template else prompt
        return write([Side(lm, text, settings[name], tokens, seed) for name in SIDES], (0, 1))

    def branch(sides: list[Side]) -> Iterator[list[Side]]:
        i, index = pick(sides, side.value, step.value)
        return write([*sides[:i], sides[i].branch(index, rank.value), *sides[i + 1 :]], [i])

    def fit(sides: list[Side]) -> None:
        step.max = max(step.value, *(len(s.trace.steps) for s in sides if s.trace))
        for panel, library in zip(panels, EXPORTS, strict=True):
            code = escape(sides[side.value].code(library))
            panel.value = f'<pre class="mathjax_ignore" style="white-space: pre-wrap">{code}</pre>'

    inputs: dict[str, Any] = {
        "model": menu("Model", named, 270),
        "prompt": text_area(prompt, "Prompt", 1),
    }
    inputs |= {"A": Settings("A", "greedy", extras), "B": Settings("B", "stories", extras)}
    inputs |= {"tokens": notched("Tokens", 40, [10, 20, 40, 80, 160]), "seed": seed_box()}
    explorer = Explorer(
        "the playground",
        playground_view,
        run,
        inputs,
        controls={"side": side, "step": step, "rank": rank},
        buttons={"Branch": branch},
        fit=fit,
        below=(widgets.Accordion(panels, titles=[f"Copy as {name} code" for name in EXPORTS]),),
    )
    side.observe(lambda _: fit(explorer.data), "value")
    return explorer
