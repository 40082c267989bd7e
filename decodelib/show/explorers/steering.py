"""Lesson 15: two distributions, and what their difference makes of the next token."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from torch import Tensor

from decodelib.model.language_model import LanguageModel
from decodelib.model.reader import Reader
from decodelib.rules.history import History
from decodelib.rules.protocol import stages
from decodelib.rules.steering import Contrastive, Guidance, second_opinion
from decodelib.show.controls.stock import float_slider, text_box
from decodelib.show.labels import counted, quoted
from decodelib.show.live.explorer import Explorer
from decodelib.show.views.bars import bars
from decodelib.show.views.html import Html, join, key, side_by_side, verdict
from decodelib.show.views.prediction import OPEN_PROMPT, predict
from decodelib.show.views.prose import heading


class Pair(NamedTuple):
    """A prediction, and the one that it is set against."""

    ids: list[int]
    logits: Tensor  # (V,)
    other_ids: list[int]
    other: Tensor  # (V,) log-probabilities
    reader: Reader  # which remembers them, so that a slider does not run the model


def read_pair(
    lm: LanguageModel, prompt: str, other_lm: LanguageModel, other_prompt: str
) -> Iterator[Pair | None]:
    ids, logits = predict(lm, prompt)
    yield None
    reader, other_ids = Reader(other_lm), other_lm.prompt_ids(other_prompt)
    reader.remember(1)
    yield Pair(ids, logits, other_ids, second_opinion(reader, other_ids, logits), reader)


def pair_view(lm: LanguageModel, pair: Pair, rule: Contrastive | Guidance, other: str) -> Html:
    rule.reader = pair.reader
    steered = stages(pair.logits, [rule], History(pair.ids))[-1]  # (V,)
    own, leader = pair.logits.log_softmax(dim=-1), int(steered.argmax())
    gap = (own[leader] - pair.other[leader]).item()
    alive = steered.isfinite()
    two = {other: pair.other.exp(), "model": own.exp()}
    result = {"model": own.exp(), "steered": steered.softmax(dim=-1)}
    return join(
        heading(lm, pair.ids),
        [key("Against:"), heading(lm, pair.other_ids)] if isinstance(rule, Guidance) else None,
        side_by_side(
            [key("The two predictions"), bars(lm.tokenizer, two, 8, leader)],
            [key("Steered by their difference"), bars(lm.tokenizer, result, 8, leader, alive)],
        ),
        verdict(
            f"{quoted(lm.tokenizer, leader)} leads, among {counted(int(alive.sum()), 'token')}. "
            f"The model gives it {math.exp(gap):,.2f} times the {other}'s probability."
        ),
    )


def contrast_explorer(
    lm: LanguageModel, amateur: LanguageModel, prompt: str = OPEN_PROMPT
) -> Explorer:
    return Explorer(
        "a model against an amateur",
        lambda pair, alpha: pair_view(lm, pair, Contrastive(amateur, alpha), "amateur"),
        lambda prompt: read_pair(lm, prompt, amateur, prompt),
        inputs={"prompt": text_box(prompt)},
        controls={"alpha": float_slider("Plausibility α", 0.1, 0, 1, 0.01, 420)},
    )


def guidance_explorer(
    lm: LanguageModel,
    prompt: str = "I loved this restaurant. The food was",
    negative: str = "I hated this restaurant. The food was",
) -> Explorer:
    return Explorer(
        "a prompt against a negative prompt",
        lambda pair, scale: pair_view(lm, pair, Guidance(lm, pair.other_ids, scale), "negative"),
        lambda prompt, negative: read_pair(lm, prompt, lm, negative),
        inputs={"prompt": text_box(prompt), "negative": text_box(negative, "Negative")},
        controls={"scale": float_slider("Scale", 2.0, 0, 8, 0.1, 420)},
    )
