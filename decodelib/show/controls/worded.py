"""The playground's rules that need some text and the model, besides a slider."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

from decodelib.model.language_model import LanguageModel
from decodelib.model.loading import load
from decodelib.rules.protocol import Rule
from decodelib.rules.samplers import LogitBias
from decodelib.rules.steering import Contrastive, Guidance
from decodelib.rules.watermark import Watermark
from decodelib.show.controls.dial import Dial

load_amateur = lru_cache(maxsize=1)(load)


@dataclass(frozen=True)
class Worded:
    """`make(lm, text, number)` gives the rule. Its box has a `label`, and starts with `text`."""

    make: Callable[[LanguageModel, str, float], Rule]
    label: str
    text: str
    dial: Dial

    @property
    def name(self) -> str:
        return self.dial.name

    def rules(self, lm: LanguageModel, text: str, value: float) -> list[Rule]:
        return [] if value == self.dial.off else [self.make(lm, text, value)]


def biased(lm: LanguageModel, text: str, bias: float) -> Rule:
    return LogitBias(dict.fromkeys(lm.tokenizer.encode_continuation(text), bias))


def contrasted(lm: LanguageModel, name: str, alpha: float) -> Rule:
    return Contrastive(load_amateur(name.strip()), alpha)


def marked(lm: LanguageModel, key: str, delta: float) -> Rule:
    if not key.strip().isdecimal():
        raise ValueError(f"The watermark's key must be a whole number, not {key!r}.")
    return Watermark(int(key), delta=delta)


number = partial(Dial, lambda value: value, "value")  # these lend only their sliders
GUIDANCE = Worded(Guidance, "Away from", "", number(0, 5, 0.1, start=2, off=1, name="Guidance"))
CONTRASTIVE = Worded(
    contrasted, "Amateur", "distilgpt2", number(0, 1, 0.01, start=0.1, name="Contrastive")
)
BIAS = Worded(biased, "Tokens of", " the", number(-10, 10, 0.5, start=-5, off=0, name="Bias"))
WATERMARK = Worded(marked, "Key", "42", number(0, 8, 0.1, start=2, off=0, name="Watermark"))
