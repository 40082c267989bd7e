"""A prompt's next token: the data behind most explorers, and the usual view of it."""

from collections.abc import Sequence

from torch import Tensor

from decodelib.model.language_model import LanguageModel
from decodelib.rules.protocol import History, Rule, stages
from decodelib.show.canvas import Canvas
from decodelib.show.views.bars import ruled_bars
from decodelib.show.views.prose import heading

Prediction = tuple[list[int], Tensor]  # a prompt's ids, and the (V,) logits for the next token


def predict(lm: LanguageModel, prompt: str) -> Prediction:
    ids = lm.prompt_ids(prompt)
    return ids, lm.logits(ids, last=1)[-1]


def rules_view(lm: LanguageModel, prediction: Prediction, rules: Sequence[Rule]) -> str:
    """The next token's distribution before and after a list of rules."""
    ids, logits = prediction
    canvas = Canvas(360, "The next token's probabilities, before and after the rules")
    heading(canvas, lm, ids)
    history = History(ids, [], lm.tokenizer.eos_ids)
    ruled_bars(canvas, lm.tokenizer, stages(logits, rules, history), top=40, count=10)
    return canvas.svg()
