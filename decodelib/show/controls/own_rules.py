"""The `rules` that an explorer is given: a student's own, some of them with a slider."""

import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any

from decodelib.rules.protocol import Rule, checked_rules
from decodelib.show.controls.dial import Dial
from decodelib.show.controls.dials import rule_label
from decodelib.show.controls.followed import followed

Given = Sequence[Rule | Dial]
Offer = Dial | Callable[[], Rule]  # the latter gives a rule as it was last defined


def checked(given: Given) -> list[Rule | Dial]:
    if isinstance(given, Dial) or callable(given):
        raise TypeError("rules must be a list, even of one: rules=[...].")
    given = list(given)
    checked_rules([each for each in given if not isinstance(each, Dial)])
    return given


class GivenRules:
    """The explorer shows `sliders` with its own, and their values come back in its settings."""

    def __init__(self, given: Given) -> None:
        self.offers = {
            f"own_{place}": each if isinstance(each, Dial) else followed(each)
            for place, each in enumerate(checked(given))
        }
        self.sliders = {
            k: each.slider() for k, each in self.offers.items() if isinstance(each, Dial)
        }

    def take(self, settings: dict[str, Any]) -> list[Rule]:
        """The rules as they now stand. This removes their sliders' values from `settings`."""
        rules: list[Rule] = []
        for key, each in self.offers.items():
            rules += each.rules(settings.pop(key)) if isinstance(each, Dial) else [each()]
        return rules


def name_of(rule: Rule) -> str:
    """A function's own name, or else the notebook's variable for the rule, or else its kind."""
    if getattr(rule, "__name__", "<lambda>") == "<lambda>":
        for name, value in list(vars(sys.modules["__main__"]).items()):
            if value is rule and not name.startswith("_"):
                return name
    return rule_label(rule).replace("<lambda>", "lambda")[:60]


def named_rules(given: Given, taken: Collection[str]) -> dict[str, Offer]:
    """Each under a name of its own, for a menu."""
    named: dict[str, Offer] = {}
    for each in checked(given):
        name = unique = each.name if isinstance(each, Dial) else name_of(each)
        count = 1
        while unique in named or unique in taken:
            count += 1
            unique = f"{name} {count}"
        named[unique] = each if isinstance(each, Dial) else followed(each, name)
    return named
