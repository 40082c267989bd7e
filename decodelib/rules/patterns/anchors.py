r"""Anchors such as ^ and \b. The engine has none, so we accept those that are sure to hold.

In \b\d+ the \b always lies between the start and a digit, and can be left out. In \b.+ it cannot.
"""

import re
from functools import lru_cache
from itertools import accumulate, product

from decodelib.rules.patterns.characters import Ranges, complement, escape_ranges, without
from decodelib.rules.patterns.tree import (
    Anchor,
    BadPattern,
    Characters,
    Either,
    Node,
    Repeat,
    Series,
)

# An anchor can tell only a few kinds of neighbour apart, so one example stands for each kind.
Neighbours = frozenset[str]
EDGE = frozenset([""])  # the start or the end of the text
NEWLINE = ((ord("\n"), ord("\n")),)


def check_anchors(node: Node, before: Neighbours = EDGE, after: Neighbours = EDGE) -> None:
    """Refuse an anchor that might fail, given what may come before and after `node`."""
    if not has_anchor(node):
        return
    match node:
        case Anchor(source):
            if not all(holds(node, left, right) for left, right in product(before, after)):
                raise BadPattern(
                    f"is unsupported at {source}: an anchor must hold whatever is written beside "
                    r"it, as in ^\d+$ or \b\w+\b. Leave it out: the whole text is matched anyway."
                )
        case Series(items):
            befores = list(accumulate(items, last_written, initial=before))[:-1]
            afters = list(accumulate(reversed(items), first_written, initial=after))[:-1]
            for item, left, right in zip(items, befores, reversed(afters), strict=True):
                check_anchors(item, left, right)
        case Either(options):
            for option in options:
                check_anchors(option, before, after)
        case Repeat(body, _, most):
            if most is None or most > 1:  # the body may be its own neighbour
                before |= last_written(before, body)
                after |= first_written(after, body)
            check_anchors(body, before, after)


def has_anchor(node: Node) -> bool:
    match node:
        case Series(children) | Either(children):
            return any(map(has_anchor, children))
        case Repeat(body):
            return has_anchor(body)
    return isinstance(node, Anchor)


def holds(anchor: Anchor, left: str, right: str) -> bool:
    text = left + right + right  # $ holds before a newline only if nothing more follows
    return re.compile(anchor.source, anchor.flags).match(text, len(left)) is not None


def first_written(after: Neighbours, node: Node) -> Neighbours:
    return last_written(after, node, backwards=True)


def last_written(before: Neighbours, node: Node, backwards: bool = False) -> Neighbours:
    """What the text may end with once `node` is written, if it ended with one of `before`."""
    match node:
        case Characters(ranges):
            return kinds_in(ranges)
        case Series(items):
            for item in reversed(items) if backwards else items:
                before = last_written(before, item, backwards)
        case Either(options):
            return frozenset().union(*(last_written(before, o, backwards) for o in options))
        case Repeat(body, least):
            written = last_written(before, body, backwards)
            return written if least else written | before
    return before


@lru_cache(maxsize=1024)
def kinds_in(ranges: Ranges) -> Neighbours:
    return frozenset(example for example, others in kinds() if without(ranges, others) != ())


@lru_cache(maxsize=1)
def kinds() -> list[tuple[str, Ranges]]:
    """An example of each kind of character, with all the characters that are not of that kind."""
    ascii_word = escape_ranges(r"\w", re.ASCII)
    return [
        ("a", complement(ascii_word)),
        ("é", complement(without(escape_ranges(r"\w"), ascii_word))),
        ("\n", complement(NEWLINE)),
        (" ", complement(without(escape_ranges(r"\W"), NEWLINE))),
    ]
