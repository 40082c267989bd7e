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
from decodelib.show.controls import decimal, notched


@dataclass(frozen=True)
class Dial:
    name: str
    rule: Any
    off: float  # the setting at which the rule does nothing
    usual: float  # one at which it plainly does something
    slider: Callable[[str, Any], Any]  # (name, value) -> widget

    def rules(self, value: float) -> list[Rule]:
        value = round(value, 6)  # the browser may send 0.30000000000000004
        return [] if value == self.off else [self.rule(value)]


def span(low: float, high: float, step: float) -> Callable[[str, Any], Any]:
    return partial(decimal, low=low, high=high, step=step)


K_VALUES = [1, 2, 3, 5, 10, 20, 40, 50, 100, 200, 500, 1000, 5000, 0]
N_VALUES = [0, 6, 5, 4, 3, 2, 1]
DIALS = {  # in the order in which they are usually applied
    "repetition": Dial("Repetition", RepetitionPenalty, 1, 1.1, span(1, 2, 0.01)),
    "frequency": Dial("Frequency", FrequencyPenalty, 0, 1, span(0, 5, 0.1)),
    "presence": Dial("Presence", PresencePenalty, 0, 2, span(0, 10, 0.1)),
    "ngram": Dial("Block n-gram", NoRepeatNgram, 0, 3, partial(notched, options=N_VALUES)),
    "temperature": Dial("T", Temperature, 1, 0.7, span(0, 3, 0.05)),
    "top_k": Dial("Top-k", TopK, 0, 40, partial(notched, options=K_VALUES)),
    "top_p": Dial("Top-p", TopP, 1, 0.9, span(0.01, 1, 0.01)),
    "min_p": Dial("Min-p", MinP, 0, 0.05, span(0, 1, 0.01)),
    "typical": Dial("Typical", Typical, 1, 0.9, span(0.01, 1, 0.01)),
}
NAMES = {dial.rule: dial.name for dial in DIALS.values()}


def dials(**start: Any) -> dict[str, Any]:
    """Sliders for the named rules, at these starting values."""
    return {key: DIALS[key].slider(DIALS[key].name, value) for key, value in start.items()}


def rules_for(**settings: float) -> list[Rule]:
    """The rules that sliders stand for, in the order given, without the ones that are off."""
    return [rule for key, value in settings.items() for rule in DIALS[key].rules(value)]


def rule_label(rule: Any) -> str:
    """TopP(p=0.9) -> Top-p 0.9, as its slider has it."""
    return f"{NAMES[type(rule)]} {astuple(rule)[0]:g}" if type(rule) in NAMES else rule_name(rule)


def rule_chain(rules: Sequence[Rule]) -> str:
    return " → ".join(map(rule_label, rules)) or "no rules"
