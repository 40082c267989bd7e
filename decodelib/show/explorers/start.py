"""Lesson 00: text as tokens, and two prompts side by side."""

from functools import partial

from decodelib.measure.distributions import entropy, total_variation
from decodelib.model.language_model import LanguageModel
from decodelib.show.canvas import WIDTH, Canvas
from decodelib.show.controls import menu, text_area, text_box
from decodelib.show.explorer import Explorer
from decodelib.show.labels import counted, percent
from decodelib.show.views.bars import bars
from decodelib.show.views.chips import chips
from decodelib.show.views.prediction import Prediction, predict
from decodelib.show.views.prose import heading


def tokens_view(lm: LanguageModel, _: None, text: str, caption: str) -> str:
    ids = lm.tokenizer.encode(text)
    pieces = [lm.tokenizer.pieces[token] for token in ids[:160]]
    captions = (
        [str(t) for t in ids[:160]] if caption == "ids" else [p[:24].hex(" ") for p in pieces]
    )
    canvas = Canvas(240, "A text split into tokens")
    drawn = chips(canvas, lm.tokenizer, ids, top=0, lines=4, captions=captions)
    size = len(text.encode(errors="replace"))
    counts = [counted(len(text), "character"), counted(size, "byte"), counted(len(ids), "token")]
    canvas.text(
        8, 232, " → ".join(counts) + f" (the first {drawn} shown)" * (drawn < len(ids)), bold=True
    )
    return canvas.svg()


def tokens_explorer(
    lm: LanguageModel,
    text: str = "Tokenization isn't magic: the cat, The Cat, 1234567, déjà vu, Привет",
) -> Explorer:
    """Any text as tokens, as it is typed."""
    controls = {"text": text_area(text, "Text"), "caption": menu("Show", ["ids", "bytes"], 140)}
    return Explorer("text as tokens", partial(tokens_view, lm), controls=controls)


def two_prompts_view(lm: LanguageModel, predictions: list[Prediction]) -> str:
    canvas = Canvas(345, "The next token after each of two prompts")
    both = [logits.softmax(dim=-1) for _, logits in predictions]
    for side, ((ids, _), probs) in enumerate(zip(predictions, both, strict=True)):
        left = side * (WIDTH // 2 + 5)
        heading(canvas, lm, ids, left=left + 8, width=410)
        bars(canvas, lm.tokenizer, probs, None, 24, left, 420, names=("", ""), full=1)
        canvas.text(left + 8, 312, f"Entropy {entropy(probs):.2f} bits")
    moved = percent(total_variation(*both))
    canvas.text(8, 338, f"{moved} of the probability sits on different tokens.", bold=True)
    return canvas.svg()


def two_prompts_explorer(lm: LanguageModel, first: str, second: str) -> Explorer:
    """What the model expects after each of two prompts."""
    return Explorer(
        "two prompts side by side",
        partial(two_prompts_view, lm),
        lambda first, second: [predict(lm, first), predict(lm, second)],
        inputs={"first": text_box(first, "Left", 380), "second": text_box(second, "Right", 380)},
    )
