r"""Sets of characters, as sorted ranges of code points, and what \d, \s and \w may write.

A rule may write fewer characters than Python would match, and never more. So \d can leave out the
digits of other scripts, but \D must not take them in.
"""

import re
import string
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache

Ranges = tuple[tuple[int, int], ...]  # (first, last), both included
Narrowing = Mapping[str, Callable[[str], bool]]  # which of Python's matches an escape may write

SURROGATES = (0xD800, 0xDFFF)  # UTF-8 cannot hold these


def is_letter_or_ascii(character: str) -> bool:
    return character.isalpha() or character.isascii()


def is_plain_space(character: str) -> bool:
    return character in string.whitespace


ANY_LETTERS: Narrowing = {r"\d": str.isascii, r"\s": is_plain_space, r"\w": is_letter_or_ascii}
ASCII_ONLY: Narrowing = {**ANY_LETTERS, r"\w": str.isascii}
AS_IN_PYTHON: Narrowing = {}


@dataclass(frozen=True)
class CharacterClass:
    r"""One character of a pattern as it was written: a, ., \d or [^a-z\s]."""

    ranges: Ranges = ()
    escapes: tuple[str, ...] = ()
    negated: bool = False
    flags: int = 0

    def writable(self, narrowing: Narrowing) -> Ranges:
        # [^\D] is "not \D", and so writes what \d does.
        escapes = [escape.swapcase() for escape in self.escapes] if self.negated else self.escapes
        sets = [escape_ranges(e, self.flags & re.ASCII, narrowing.get(e)) for e in escapes]
        if self.negated:
            ranges = complement(union(self.ranges, *map(complement, sets)))
        else:
            ranges = union(self.ranges, *sets)
        if self.flags & re.IGNORECASE:
            ranges = in_either_case(ranges, f"[{'^' if self.negated else ''}{self}]", self.flags)
        return without(ranges, [SURROGATES])

    def __str__(self) -> str:
        return written_out(self.ranges) + "".join(self.escapes)


def written_out(ranges: Ranges) -> str:
    """What goes between the brackets of a class. Python and the engine read this form alike."""
    return "".join(
        rf"\U{first:08x}" if first == last else rf"\U{first:08x}-\U{last:08x}"
        for first, last in ranges
    )


def union(*sets: Iterable[tuple[int, int]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for first, last in sorted(pair for ranges in sets for pair in ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return tuple(merged)


def complement(ranges: Ranges) -> Ranges:
    firsts = [0, *(last + 1 for _, last in ranges)]
    lasts = [*(first - 1 for first, _ in ranges), sys.maxunicode]
    return tuple((first, last) for first, last in zip(firsts, lasts, strict=True) if first <= last)


def without(ranges: Ranges, removed: Iterable[tuple[int, int]]) -> Ranges:
    return complement(union(complement(ranges), removed))


def ranges_of(characters: Iterable[str]) -> Ranges:
    return union((ord(character), ord(character)) for character in characters)


@cache
def every_character() -> str:
    return "".join(map(chr, range(sys.maxunicode + 1)))


@cache
def escape_ranges(escape: str, flags: int = 0, keep: Callable[[str], bool] | None = None) -> Ranges:
    r"""What Python matches with an escape such as \w, or the part of that which `keep` accepts."""
    runs = re.findall(f"{escape}+", every_character(), flags)
    if keep:
        return ranges_of(filter(keep, "".join(runs)))
    return tuple((ord(run[0]), ord(run[-1])) for run in runs)


@cache
def cased_characters() -> str:
    return "".join(c for c in every_character() if c.lower() != c or c.upper() != c)


@lru_cache(maxsize=256)
def in_either_case(ranges: Ranges, python_class: str, flags: int) -> Ranges:
    """Add each letter's other case. Python has the last word: for it, (?i)[^k] excludes K too."""
    cased = cased_characters()
    letters = re.findall(f"[{written_out(ranges)}]", cased) if ranges else []
    other_case = [letter.swapcase() for letter in letters if len(letter.swapcase()) == 1]
    matched = ranges_of(re.findall(python_class, cased, flags))
    return without(union(ranges, ranges_of(other_case)), without(cased_ranges(), matched))


@cache
def cased_ranges() -> Ranges:
    return ranges_of(cased_characters())
