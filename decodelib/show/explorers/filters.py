"""Lesson 04: the same filters on a peaked and on a flat distribution."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any, NamedTuple

import torch
from torch import Tensor

from decodelib.measure.distributions import entropy
from decodelib.model.language_model import LanguageModel
from decodelib.rules.filters import TopP
from decodelib.rules.protocol import Rule
from decodelib.show.controls.dials import dials, rule_label, rules_for
from decodelib.show.controls.own_rules import Given, GivenRules
from decodelib.show.controls.stock import menu, text_box
from decodelib.show.labels import percent
from decodelib.show.live.explorer import Explorer
from decodelib.show.views.bars import bars, kept_mass
from decodelib.show.views.curve import cumulative_curve
from decodelib.show.views.html import Html, join, kinds, row, side_by_side, table
from decodelib.show.views.prediction import OPEN_PROMPT, predict, prompt_stages
from decodelib.show.views.prose import heading

PEAKED = "The Statue of Liberty stands in New"


class Stage(NamedTuple):
    """A distribution after some of the rules, and its line in the table."""

    probs: Tensor  # (V,)
    alive: Tensor  # (V,)
    survivors: int
    cells: tuple[str, str, str]


Side = tuple[list[int], Tensor, Stage]  # a prompt's ids, its (V,) logits, and the model's own line


def stage_of(logits: Tensor, model: Stage | None = None) -> Stage:
    probs, alive = logits.softmax(dim=-1), logits > -torch.inf
    count = int(alive.count_nonzero())
    mass = kept_mass(model.probs, alive) if model and count < len(probs) else 1
    return Stage(probs, alive, count, (f"{count:,}", percent(mass), f"{entropy(probs):.2f}"))


def side_for(lm: LanguageModel, prompt: str) -> Side:
    ids, logits = predict(lm, prompt)
    return ids, logits, stage_of(logits)  # no slider changes this line, so it is worked out once


def last_cut(stages: list[Stage], rules: Sequence[Rule]) -> Html:
    """The curve that top-p cuts, or else the one that was cut last."""
    cutting = [i for i in range(len(rules)) if stages[i + 1].survivors < stages[i].survivors]
    nuclei = [i for i, rule in enumerate(rules) if isinstance(rule, TopP)]
    if not (places := nuclei or cutting):
        return cumulative_curve(stages[-1].probs, stages[-1].alive, "With no cut, it")
    place = places[-1]
    rule = rules[place]
    aim = rule.p if isinstance(rule, TopP) else None
    return cumulative_curve(stages[place].probs, stages[place + 1].alive, rule_label(rule), aim)


def side_view(lm: LanguageModel, side: Side, rules: Sequence[Rule]) -> Html:
    ids, logits, model = side
    stages = [model, *(stage_of(z, model) for z in prompt_stages(lm, (ids, logits), rules)[1:])]
    lines = (
        row(name, *stages[i].cells, kind=kinds(chosen=i == len(rules)))
        for i, name in enumerate(["model", *map(rule_label, rules)])
    )
    series = {"before": model.probs, "after": stages[-1].probs}
    return join(
        heading(lm, ids),
        bars(lm.tokenizer, series, count=6, survivors=stages[-1].alive),
        last_cut(stages, rules),
        table([None, "tokens", "model's %", "entropy"], lines, kind="numbers"),
    )


def filters_explorer(
    lm: LanguageModel,
    first: str = PEAKED,
    second: str = OPEN_PROMPT,
    rules: Given = (),
    **start: Any,
) -> Explorer:
    """Sliders for the rules named in `start`, in any order. Any `rules` are applied last."""
    sliders = dials(**(start or {"temperature": 1.0, "top_k": 0, "top_p": 0.9}))
    orders = [
        (" → ".join(sliders[name].description for name in p), p) for p in permutations(sliders)
    ]
    own = GivenRules(rules)

    def view(sides: list[Side], order: tuple[str, ...], **settings: Any) -> Html:
        chosen = [*rules_for(**{name: settings[name] for name in order}), *own.take(settings)]
        return side_by_side(*(side_view(lm, side, chosen) for side in sides))

    def read(first: str, second: str) -> Iterator[list[Side] | None]:
        left = side_for(lm, first)
        yield None
        yield [left, side_for(lm, second)]

    return Explorer(
        "filters on a peaked and a flat prompt",
        view,
        read,
        inputs={"first": text_box(first, "Left"), "second": text_box(second, "Right")},
        controls={**sliders, **own.sliders, "order": menu("Order", orders, 300)},
    )
