"""The sliders that stand for rules, and what each rule is called on screen."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import partial
from typing import Any

from decodelib.rules.dry import Dry
from decodelib.rules.filters import MinP, Temperature, TopK, TopP, Typical
from decodelib.rules.penalties import (
    FrequencyPenalty,
    NoRepeatNgram,
    PresencePenalty,
    RepetitionPenalty,
)
from decodelib.rules.protocol import Rule, rule_name
from decodelib.rules.samplers import Mirostat, TopNSigma, Xtc
from decodelib.show.controls.dial import Dial

KS = (1, 2, 3, 5, 10, 20, 40, 50, 100, 200, 500, 1000, 5000, 0)
MASSES = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 1)
FACTORS = (1, 1.06, 1.08, 1.1, 1.2, 1.25, 1.3, 1.5, 2)
# In the order in which they are usually applied. Each starts where it plainly does something.
DIALS = {
    "repetition": Dial(RepetitionPenalty, "penalty", 1, 2, 0.01, start=1.1, off=1,
        name="Repetition", landmarks=FACTORS),
    "frequency": Dial(FrequencyPenalty, "a", 0, 5, 0.1, start=1, off=0,
        name="Frequency", landmarks=(0, 0.5, 1, 2, 3, 5)),
    "presence": Dial(PresencePenalty, "a", 0, 10, 0.1, start=2, off=0,
        name="Presence", landmarks=(0, 1, 2, 4, 6, 10)),
    "ngram": Dial(NoRepeatNgram, "n", 1, 1024, start=3, off=0,
        name="Block n-gram", notches=(0, 6, 5, 4, 3, 2, 1), landmarks=(0, 6, 3, 2)),
    "dry": Dial(Dry, "multiplier", 0, 5, 0.1, start=0.8, off=0,
        name="DRY", landmarks=(0, 0.8, 3)),
    "top_n_sigma": Dial(TopNSigma, "n", 0, 4, 0.05, start=1, off=0,
        name="Top-n-sigma", landmarks=(0, 0.5, 1, 2)),
    "temperature": Dial(Temperature, "t", 0, 3, 0.05, start=0.7, off=1,
        name="T", landmarks=(0, 0.5, 0.7, 1, 1.5, 2, 3)),
    "top_k": Dial(TopK, "k", 1, 10**6, start=40, off=0,
        name="Top-k", notches=KS, landmarks=(1, 3, 10, 50, 500, 0)),
    "top_p": Dial(TopP, "p", 0.01, 1, 0.01, start=0.9, off=1,
        name="Top-p", landmarks=MASSES),
    "min_p": Dial(MinP, "p", 0, 1, 0.01, start=0.05, off=0,
        name="Min-p", landmarks=(0, 0.01, 0.05, 0.1, 0.3, 1)),
    "typical": Dial(Typical, "p", 0.01, 1, 0.01, start=0.9, off=1,
        name="Typical", landmarks=MASSES),
    "xtc": Dial(Xtc, "threshold", 0, 0.5, 0.01, start=0.1, off=0,
        name="XTC", landmarks=(0, 0.05, 0.1, 0.2)),
    "mirostat": Dial(Mirostat, "tau", 0, 10, 0.1, start=5, off=0,
        name="Mirostat", landmarks=(0, 2, 3, 5, 8)),
}  # fmt: skip
NAMES = {dial.latest(): dial.name for dial in DIALS.values()}


def dials(**start: Any) -> dict[str, Any]:
    """Sliders for the named rules, at these starting values."""
    return {key: DIALS[key].slider(value) for key, value in start.items()}


def rules_for(**settings: float) -> list[Rule]:
    """The rules that sliders stand for, in the order given, without the ones that are off."""
    return [rule for key, value in settings.items() for rule in DIALS[key].rules(value)]


def rule_label(rule: Any) -> str:
    """TopP(p=0.9) -> Top-p 0.9, as its slider has it."""
    if isinstance(rule, partial):
        settings = [*map(repr, rule.args), *(f"{k}={v!r}" for k, v in rule.keywords.items())]
        return f"{rule_label(rule.func)}({', '.join(settings)})"[:60]
    return f"{NAMES[type(rule)]} {astuple(rule)[0]:g}" if type(rule) in NAMES else rule_name(rule)


def rule_chain(rules: Sequence[Rule]) -> str:
    return " → ".join(map(rule_label, rules)) or "no rules"
