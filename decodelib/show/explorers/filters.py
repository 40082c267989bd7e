"""Lesson 04: the same filters on a peaked and on a flat distribution."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import torch

from decodelib.decoding.protocol import History, Rule, stages
from decodelib.measure.distributions import entropy
from decodelib.model.language_model import LanguageModel
from decodelib.show.canvas import WIDTH, Canvas
from decodelib.show.controls import FLAT, menu, text_box
from decodelib.show.dials import dials, rule_label, rules_for
from decodelib.show.explorer import Explorer
from decodelib.show.labels import percent, shorten
from decodelib.show.views.bars import bars, kept_mass
from decodelib.show.views.prediction import Prediction, predict
from decodelib.show.views.prose import heading

PEAKED = "The Statue of Liberty stands in New"


def filters_view(
    lm: LanguageModel, predictions: list[Prediction], rules: Sequence[Rule], slots: int
) -> str:
    """Bars for each prompt, over a table with room for `slots` rules."""
    canvas = Canvas(302 + 21 * slots, "Which tokens survive the filters, after each of two prompts")
    for side, (ids, logits) in enumerate(predictions):
        left = side * (WIDTH // 2 + 8)
        results = stages(logits, rules, History(ids, [], lm.tokenizer.eos_ids))
        probs = [result.softmax(dim=-1) for result in results]
        alive = [result > -torch.inf for result in results]
        heading(canvas, lm, ids, left=left + 8, width=410)
        bars(canvas, lm.tokenizer, probs[0], probs[-1], 36, left, 420, 7, survivors=alive[-1])

        edges = (left + 236, left + 330, left + 414)
        for edge, title in zip(edges, ("tokens", "model's %", "entropy"), strict=True):
            canvas.text(edge, 274, title, 14, "end", faint=True)
        for i, name in enumerate(["model", *map(rule_label, rules)]):
            y, is_last = 295 + 21 * i, i == len(rules)
            canvas.text(left + 8, y, shorten(name, 17), 15, bold=is_last)
            mass = percent(kept_mass(probs[0], alive[i]))
            cells = (f"{int(alive[i].count_nonzero()):,}", mass, f"{entropy(probs[i]):.2f}")
            for edge, cell in zip(edges, cells, strict=True):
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

    def view(predictions: list[Prediction], order: tuple[str, ...], **settings: Any) -> str:
        chosen = rules_for(**{name: settings[name] for name in order})
        return filters_view(lm, predictions, [*chosen, *rules], len(sliders) + len(rules))

    return Explorer(
        "filters on a peaked and a flat prompt",
        view,
        lambda first, second: [predict(lm, first), predict(lm, second)],
        inputs={"first": text_box(first, "Left", 380), "second": text_box(second, "Right", 380)},
        controls={**sliders, "order": menu("Order", orders, 300)},
    )
