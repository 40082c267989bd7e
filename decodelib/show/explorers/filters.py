"""Lesson 04: the same filters on a peaked and on a flat distribution."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any, NamedTuple

import torch
from torch import Tensor

from decodelib.measure.distributions import entropy
from decodelib.model.language_model import LanguageModel
from decodelib.rules.protocol import Rule
from decodelib.show.canvas import WIDTH, Canvas
from decodelib.show.controls import FLAT, menu, text_box
from decodelib.show.dials import dials, rule_label, rules_for
from decodelib.show.explorer import Explorer
from decodelib.show.labels import percent, shorten
from decodelib.show.views.bars import bars, kept_mass
from decodelib.show.views.prediction import predict, prompt_stages
from decodelib.show.views.prose import heading

PEAKED = "The Statue of Liberty stands in New"


class Stage(NamedTuple):
    """A distribution after some of the rules, and its line in the table."""

    probs: Tensor  # (V,)
    alive: Tensor  # (V,)
    cells: tuple[str, str, str]


Side = tuple[list[int], Tensor, Stage]  # a prompt's ids, its (V,) logits, and the model's own line


def stage_of(logits: Tensor, model: Stage | None = None) -> Stage:
    probs, alive = logits.softmax(dim=-1), logits > -torch.inf
    count = int(alive.count_nonzero())
    mass = kept_mass(model.probs, alive) if model and count < len(probs) else 1
    return Stage(probs, alive, (f"{count:,}", percent(mass), f"{entropy(probs):.2f}"))


def side_for(lm: LanguageModel, prompt: str) -> Side:
    ids, logits = predict(lm, prompt)
    return ids, logits, stage_of(logits)  # no slider changes this line, so it is worked out once


def filters_view(lm: LanguageModel, sides: list[Side], rules: Sequence[Rule], slots: int) -> str:
    """Bars for each prompt, over a table with room for `slots` rules."""
    canvas = Canvas(302 + 21 * slots, "Which tokens survive the filters, after each of two prompts")
    for left, (ids, logits, model) in zip((0, WIDTH // 2 + 8), sides, strict=True):
        ruled = prompt_stages(lm, (ids, logits), rules)[1:]
        table = [model, *(stage_of(result, model) for result in ruled)]
        after, alive, _ = table[-1]
        heading(canvas, lm, ids, left=left + 8, width=410)
        bars(canvas, lm.tokenizer, model.probs, after, 36, left, 420, 7, survivors=alive)

        edges = (left + 236, left + 330, left + 414)
        for edge, title in zip(edges, ("tokens", "model's %", "entropy"), strict=True):
            canvas.text(edge, 274, title, 14, "end", faint=True)
        for i, name in enumerate(["model", *map(rule_label, rules)]):
            y, is_last = 295 + 21 * i, i == len(rules)
            canvas.text(left + 8, y, shorten(name, 17), 15, bold=is_last)
            for edge, cell in zip(edges, table[i].cells, strict=True):
                canvas.text(edge, y, cell, 15, "end", bold=is_last)
    canvas.line((WIDTH / 2, 4), (WIDTH / 2, canvas.height - 4))
    return canvas.svg()


def filters_explorer(
    lm: LanguageModel,
    first: str = PEAKED,
    second: str = FLAT,
    rules: Sequence[Rule] = (),
    **start: Any,
) -> Explorer:
    """Sliders for the rules named in `start`, in any order. Any `rules` are applied last."""
    sliders = dials(**(start or {"temperature": 1.0, "top_k": 0, "top_p": 0.9}))
    orders = [
        (" → ".join(sliders[name].description for name in p), p) for p in permutations(sliders)
    ]

    def view(sides: list[Side], order: tuple[str, ...], **settings: Any) -> str:
        chosen = rules_for(**{name: settings[name] for name in order})
        return filters_view(lm, sides, [*chosen, *rules], len(sliders) + len(rules))

    return Explorer(
        "filters on a peaked and a flat prompt",
        view,
        lambda first, second: [side_for(lm, first), side_for(lm, second)],
        inputs={"first": text_box(first, "Left", 380), "second": text_box(second, "Right", 380)},
        controls={**sliders, "order": menu("Order", orders, 300)},
    )
