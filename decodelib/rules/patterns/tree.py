"""A pattern as a tree. Python's own parser reads it, so it means what it means to re.fullmatch.

That parser is private to the standard library, and only this file knows about it.
"""

import re
import warnings
from dataclasses import dataclass
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from decodelib.rules.patterns.characters import CharacterClass, Narrowing, Ranges

MAX_LARGE_CLASSES = 200
LARGE_CLASS = 50  # ranges: \D has more than this, and \w has hundreds

ESCAPES = {
    "CATEGORY_DIGIT": r"\d",
    "CATEGORY_NOT_DIGIT": r"\D",
    "CATEGORY_SPACE": r"\s",
    "CATEGORY_NOT_SPACE": r"\S",
    "CATEGORY_WORD": r"\w",
    "CATEGORY_NOT_WORD": r"\W",
}
ANCHORS = {
    "AT_BEGINNING": "^",
    "AT_BEGINNING_STRING": r"\A",
    "AT_END": "$",
    "AT_END_STRING": r"\Z",
    "AT_BOUNDARY": r"\b",
    "AT_NON_BOUNDARY": r"\B",
}
# The parser keeps no positions, so each of these comes with a way to find it in the pattern.
UNSUPPORTED = {
    "GROUPREF": ("backreferences", r"\\[1-9]\d?|\(\?P=\w+\)"),
    "GROUPREF_EXISTS": ("conditions", r"\(\?\(\w+\)"),
    "ASSERT": ("look-around", r"\(\?<?="),
    "ASSERT_NOT": ("look-around", r"\(\?<?!"),
    "FAILURE": ("look-around", r"\(\?<?!"),
    "POSSESSIVE_REPEAT": ("possessive quantifiers", r"(?:[*+?]|\{[\d,]+\})\+"),
    "ATOMIC_GROUP": ("atomic groups", r"\(\?>"),
}
ESCAPE_OR_CLASS = r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]"
SPACED_COUNT = r"\{(?=[\d,]*\s)(?=[\s,]*\d)\s*+\d*+\s*+,?\s*+\d*+\s*+\}"


class BadPattern(ValueError):
    """A pattern that is invalid, or that the engine cannot enforce."""


class NotPython(BadPattern):
    """A pattern that Python cannot read at all."""


@dataclass(frozen=True)
class Characters:
    ranges: Ranges


@dataclass(frozen=True)
class Anchor:
    source: str
    flags: int


@dataclass(frozen=True)
class Series:
    items: tuple["Node", ...]


@dataclass(frozen=True)
class Either:
    options: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    body: "Node"
    least: int
    most: int | None


Node = Characters | Anchor | Series | Either | Repeat


class TreeReader:
    """Reads one pattern, or all those of one schema, which then share the limit on classes."""

    def __init__(self) -> None:
        self.large_classes = 0

    def read(self, pattern: str, narrowing: Narrowing) -> Node:
        self.pattern, self.narrowing = pattern, narrowing
        try:
            with warnings.catch_warnings(action="error"):  # [[:alpha:]] and [a&&b] only warn
                parsed = _parser.parse(pattern)
                re.compile(pattern)
        except (re.error, Warning, OverflowError, ValueError) as error:
            refusal = NotPython if isinstance(error, re.error) else BadPattern
            raise refusal(f"is invalid: {' '.join(str(error).split())[:200]}.") from None
        if count := self.find(SPACED_COUNT):
            raise BadPattern(
                f"has a space in a count, so Python reads the braces as text. Write "
                rf"{''.join(count.split())[:40]} with no space, or \{{ for a real brace."
            )
        return self.series(parsed, parsed.state.flags)

    def series(self, parsed: Any, flags: int) -> Node:
        items = tuple(self.node(kind.name, value, flags) for kind, value in parsed)
        return items[0] if len(items) == 1 else Series(items)

    def node(self, kind: str, value: Any, flags: int) -> Node:
        match kind:
            case "LITERAL" | "NOT_LITERAL":
                return self.characters([("LITERAL", value)], kind == "NOT_LITERAL", flags)
            case "ANY":
                newline = [] if flags & re.DOTALL else [("LITERAL", ord("\n"))]
                return self.characters(newline, negated=True, flags=0)
            case "CATEGORY":
                return self.characters([(kind, value)], negated=False, flags=flags)
            case "IN":
                members = [(name.name, member) for name, member in value]
                negated = members[0][0] == "NEGATE"
                return self.characters(members[1:] if negated else members, negated, flags)
            case "AT":
                return Anchor(ANCHORS[value.name], flags & (re.ASCII | re.MULTILINE))
            case "BRANCH":
                return Either(tuple(self.series(option, flags) for option in value[1]))
            case "SUBPATTERN":
                _, added, removed, body = value
                if added & re.UNICODE:  # (?u:...) undoes (?a)
                    removed |= re.ASCII
                return self.series(body, (flags | added) & ~removed)
            case "MAX_REPEAT" | "MIN_REPEAT":  # greedy or lazy, the same whole texts match
                least, most, body = value
                most = None if most == _parser.MAXREPEAT else most
                return Repeat(self.series(body, flags), least, most)
        raise self.unsupported(kind)

    def characters(self, members: list[tuple[str, Any]], negated: bool, flags: int) -> Characters:
        listed, escapes = [], []
        for kind, value in members:
            if kind == "LITERAL":
                listed.append((value, value))
            elif kind == "RANGE":
                listed.append(value)
            elif kind == "CATEGORY" and value.name in ESCAPES:
                escapes.append(ESCAPES[value.name])
            else:
                raise self.unsupported(kind)
        flags &= re.ASCII | re.IGNORECASE
        written = CharacterClass(tuple(listed), tuple(escapes), negated, flags)
        ranges = written.writable(self.narrowing)
        self.large_classes += len(ranges) > LARGE_CLASS
        if self.large_classes > MAX_LARGE_CLASSES:
            raise BadPattern(
                rf"passes the limit of {MAX_LARGE_CLASSES} large classes, such as \w, \W and \D. "
                r"One with a count, as in \w{300}, is counted once."
            )
        return Characters(ranges)

    def unsupported(self, kind: str) -> BadPattern:
        name, shape = UNSUPPORTED.get(kind, (kind.lower(), "(?!)"))
        return BadPattern(f"is unsupported at {self.find(shape) or 'one point'}: no {name}.")

    def find(self, shape: str) -> str | None:
        """The first piece of the pattern with this shape that is not escaped or in a class."""
        pieces = re.findall(f"({shape})|{ESCAPE_OR_CLASS}", self.pattern, re.DOTALL)
        return next(filter(None, pieces), None)
