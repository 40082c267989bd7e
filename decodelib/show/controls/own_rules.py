"""A student's own rules, followed by name: once a cell defines one anew, the new one runs."""

import sys
from collections.abc import Callable, Collection, Sequence
from functools import partial

from decodelib.rules.protocol import Rule, checked_rules
from decodelib.show.controls.dials import rule_label

Latest = Callable[[], Rule]


def followed(rule: Rule, name: str) -> Latest:
    """Whatever `name` stands for from now on, if it stands for this rule today."""
    variables = getattr(rule, "__globals__", None) or vars(sys.modules["__main__"])
    if variables.get(name) is not rule:
        return lambda: rule
    return lambda: variables.get(name, rule)


def latest_rules(rules: Sequence[Rule]) -> Callable[[], list[Rule]]:
    """Gives the rules, with each function as it was last defined."""
    each = [followed(rule, getattr(rule, "__name__", "")) for rule in checked_rules(rules)]
    return lambda: [latest() for latest in each]


def name_of(rule: Rule) -> str:
    """A function's own name, or else the notebook's variable for the rule, or else its kind."""
    if getattr(rule, "__name__", "<lambda>") == "<lambda>":
        for name, value in list(vars(sys.modules["__main__"]).items()):
            if value is rule and not name.startswith("_"):
                return name
    if isinstance(rule, partial):
        settings = [*map(repr, rule.args), *(f"{k}={v!r}" for k, v in rule.keywords.items())]
        return f"{rule_label(rule.func)}({', '.join(settings)})"[:60]
    return rule_label(rule).replace("<lambda>", "lambda")[:60]


def named_rules(rules: Sequence[Rule], taken: Collection[str]) -> dict[str, Latest]:
    """Each rule under a name of its own, for a menu."""
    named: dict[str, Latest] = {}
    for rule in checked_rules(rules):
        name = unique = name_of(rule)
        count = 1
        while unique in named or unique in taken:
            count += 1
            unique = f"{name} {count}"
        named[unique] = followed(rule, name)
    return named
