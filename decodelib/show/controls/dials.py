"""The sliders that stand for rules, and what each rule is called on screen."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

from decodelib.rules.filters import MinP, Temperature, TopK, TopP, Typical
from decodelib.rules.penalties import (
    FrequencyPenalty,
    NoRepeatNgram,
    PresencePenalty,
    RepetitionPenalty,
)
from decodelib.rules.protocol import Rule, rule_name
from decodelib.show.controls.notched import Notched
from decodelib.show.controls.stock import float_slider, with_landmarks


@dataclass(frozen=True)
class Dial:
    name: str
    rule: Any
    off: float  # the setting at which the rule does nothing
    usual: float  # one at which it plainly does something
    control: Callable[[str, Any], Any]  # (name, value) -> widget
    landmarks: Sequence[float] = ()  # the settings that a website offers, if it cannot offer all

    def slider(self, value: float) -> Any:
        return with_landmarks(self.control(self.name, value), self.landmarks)

    def rules(self, value: float) -> list[Rule]:
        value = round(value, 6)  # the browser may send 0.30000000000000004
        return [] if value == self.off else [self.rule(value)]


def span(low: float, high: float, step: float) -> Callable[[str, Any], Any]:
    return partial(float_slider, low=low, high=high, step=step)


K_SLIDER = partial(
    Notched, notches=[1, 2, 3, 5, 10, 20, 40, 50, 100, 200, 500, 1000, 5000, 0], limits=(1, 10**6)
)
N_SLIDER = partial(Notched, notches=[0, 6, 5, 4, 3, 2, 1], limits=(1, 1024))
MASSES = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 1)
FACTORS = (1, 1.06, 1.08, 1.1, 1.2, 1.25, 1.3, 1.5, 2)
DIALS = {  # in the order in which they are usually applied
    "repetition": Dial("Repetition", RepetitionPenalty, 1, 1.1, span(1, 2, 0.01), FACTORS),
    "frequency": Dial("Frequency", FrequencyPenalty, 0, 1, span(0, 5, 0.1), (0, 0.5, 1, 2, 3, 5)),
    "presence": Dial("Presence", PresencePenalty, 0, 2, span(0, 10, 0.1), (0, 1, 2, 4, 6, 10)),
    "ngram": Dial("Block n-gram", NoRepeatNgram, 0, 3, N_SLIDER, (0, 6, 3, 2)),
    "temperature": Dial("T", Temperature, 1, 0.7, span(0, 3, 0.05), (0, 0.5, 0.7, 1, 1.5, 2, 3)),
    "top_k": Dial("Top-k", TopK, 0, 40, K_SLIDER, (1, 3, 10, 50, 500, 0)),
    "top_p": Dial("Top-p", TopP, 1, 0.9, span(0.01, 1, 0.01), MASSES),
    "min_p": Dial("Min-p", MinP, 0, 0.05, span(0, 1, 0.01), (0, 0.01, 0.05, 0.1, 0.3, 1)),
    "typical": Dial("Typical", Typical, 1, 0.9, span(0.01, 1, 0.01), MASSES),
}
NAMES = {dial.rule: dial.name for dial in DIALS.values()}


def dials(**start: Any) -> dict[str, Any]:
    """Sliders for the named rules, at these starting values."""
    return {key: DIALS[key].slider(value) for key, value in start.items()}


def rules_for(**settings: float) -> list[Rule]:
    """The rules that sliders stand for, in the order given, without the ones that are off."""
    return [rule for key, value in settings.items() for rule in DIALS[key].rules(value)]


def rule_label(rule: Any) -> str:
    """TopP(p=0.9) -> Top-p 0.9, as its slider has it."""
    return f"{NAMES[type(rule)]} {astuple(rule)[0]:g}" if type(rule) in NAMES else rule_name(rule)


def rule_chain(rules: Sequence[Rule]) -> str:
    return " → ".join(map(rule_label, rules)) or "no rules"
