"""Lesson 00: text as tokens, and two prompts side by side."""

from collections.abc import Iterator
from functools import partial

from decodelib.measure.distributions import entropy, total_variation
from decodelib.model.language_model import LanguageModel
from decodelib.show.controls.stock import menu, text_area, text_box
from decodelib.show.labels import counted, label, percent
from decodelib.show.live.explorer import Explorer
from decodelib.show.views.bars import bars
from decodelib.show.views.chips import chip, chips
from decodelib.show.views.html import Html, join, side_by_side, tag, verdict
from decodelib.show.views.prediction import Prediction, predict
from decodelib.show.views.prose import prompt_note, question


def tokens_view(lm: LanguageModel, _: None, text: str, caption: str) -> Html:
    ids, pieces = lm.tokenizer.encode(text), lm.tokenizer.pieces
    boxes = {
        token: chip(
            label(lm.tokenizer, token), str(token) if caption == "ids" else pieces[token].hex(" ")
        )
        for token in set(ids)
    }
    size = len(text.encode(errors="replace"))
    counts = [counted(len(text), "character"), counted(size, "byte"), counted(len(ids), "token")]
    return join(chips("Tokens", map(boxes.get, ids), lines=11), verdict(" → ".join(counts)))


def tokens_explorer(
    lm: LanguageModel,
    text: str = "Tokenization isn't magic: the cat, The Cat, 1234567, déjà vu, Привет",
) -> Explorer:
    """Any text as tokens, as it is typed."""
    controls = {"text": text_area(text, "Text"), "caption": menu("Show", ["ids", "bytes"], 140)}
    return Explorer("text as tokens", partial(tokens_view, lm), controls=controls)


def two_prompts_view(lm: LanguageModel, predictions: list[Prediction]) -> Html:
    both = [logits.softmax(dim=-1) for _, logits in predictions]
    panels = (
        join(
            question(lm, ids),
            bars(lm.tokenizer, {"chance": probs}, full=1),
            tag("p", f"Entropy {entropy(probs):.2f} bits"),
            prompt_note(lm, ids),  # last, so that the two sides' bars stay level
        )
        for (ids, _), probs in zip(predictions, both, strict=True)
    )
    moved = f"{percent(total_variation(*both))} of the probability sits on different tokens."
    return join(side_by_side(*panels), verdict(moved))


def two_prompts_explorer(lm: LanguageModel, first: str, second: str) -> Explorer:
    """What the model expects after each of two prompts."""

    def read(first: str, second: str) -> Iterator[list[Prediction] | None]:
        left = predict(lm, first)
        yield None
        yield [left, predict(lm, second)]

    inputs = {"first": text_box(first, "Left"), "second": text_box(second, "Right")}
    return Explorer("two prompts side by side", partial(two_prompts_view, lm), read, inputs)
