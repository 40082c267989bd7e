"""Lesson 03: temperature, and the draw."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from decodelib.decoding.draw import draw
from decodelib.model.language_model import LanguageModel
from decodelib.rules.filters import Temperature
from decodelib.rules.protocol import Rule, distribution
from decodelib.show.canvas import Canvas
from decodelib.show.controls import FLAT, decimal, text_box
from decodelib.show.dials import dials
from decodelib.show.explorer import Explorer
from decodelib.show.labels import columns, counted, label, percent, quoted, shorten
from decodelib.show.theme import BLUE, GREY, INK, ORANGE
from decodelib.show.views.prediction import Prediction, predict, rules_view
from decodelib.show.views.prose import heading


def temperature_explorer(
    lm: LanguageModel, prompt: str = FLAT, rules: Sequence[Rule] = ()
) -> Explorer:
    """Move T over real logits. Any `rules` are applied after it."""
    return Explorer(
        "temperature",
        lambda data, temperature: rules_view(lm, data, [Temperature(temperature), *rules]),
        partial(predict, lm),
        inputs={"prompt": text_box(prompt)},
        controls={"temperature": decimal("Temperature T", 0.7, 0, 3, 0.05, 540)},
    )


def draw_view(lm: LanguageModel, prediction: Prediction, temperature: float, u: float) -> str:
    ids, logits = prediction
    probs = distribution(logits, [Temperature(temperature)])
    token = draw(probs, u)
    canvas = Canvas(270, "A uniform number lands on the probabilities laid end to end")
    heading(canvas, lm, ids)
    left, length, top = 20, 820, 130

    values, tokens = probs.topk(min(40, len(probs)))
    end, named = 0.0, 0
    for rank, (p, other) in enumerate(zip(values.tolist(), tokens.tolist(), strict=True)):
        if p * length < 2:  # too thin to draw: the rest go in one block
            break
        x, named = left + end * length, rank + 1
        canvas.rect(
            x, top, p * length - 1, 44, ORANGE if other == token else BLUE, 0.7 - 0.3 * (rank % 2)
        )
        name, room = label(lm.tokenizer, other), int(p * length / 8.6)
        if room >= min(5, columns(name)):
            name = shorten(name, room)
            canvas.text(x + p * length / 2, top + 27, name, 14, "middle", mono=True)
        end += p
    if (rest := int(np.count_nonzero(probs.numpy())) - named) > 0:
        canvas.rect(left + end * length, top, (1 - end) * length, 44, GREY, 0.2, GREY, dashed=True)
        key = f"Dashed: {counted(rest, 'thinner segment')}, {percent(max(0, 1 - end))} in all"
        canvas.text(left + length, 220, key, 14, "end")
    for tick in (0, 0.25, 0.5, 0.75, 1):
        canvas.line((left + tick * length, top + 44), (left + tick * length, top + 52))
        canvas.text(left + tick * length, top + 67, f"{tick:g}", 14, "middle", faint=True)

    x = left + u * length
    canvas.line((x, 84), (x, top + 6), colour=INK, width=2.5)
    canvas.line((x - 7, top - 6), (x, top + 6), (x + 7, top - 6), colour=INK, width=2.5)
    canvas.text(min(max(x, 50), 810), 76, f"u = {u:.2f}", 16, "middle", bold=True)
    rank, chance = int((probs > probs[token]).sum()) + 1, percent(probs[token].item())
    verdict = f"Drawn: {quoted(lm.tokenizer, token)}, of rank {rank:,} and probability {chance}."
    canvas.text(8, 256, verdict, 18, bold=True)
    return canvas.svg()


def draw_explorer(lm: LanguageModel, prompt: str = FLAT) -> Explorer:
    """Be the random number generator: move u along the line, and see which token it picks."""
    return Explorer(
        "the draw",
        partial(draw_view, lm),
        partial(predict, lm),
        inputs={"prompt": text_box(prompt)},
        controls={"u": decimal("u", 0.3, 0, 0.99, 0.01, 540), **dials(temperature=1.0)},
    )
