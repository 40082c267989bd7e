"""Regular expressions and JSON Schema as rules. llguidance works out which tokens may follow."""

import json
import math
import re
import sys
import warnings
from dataclasses import dataclass, field
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from llguidance import LLMatcher, LLParserLimits, LLTokenizer, TokenizerWrapper
from torch import Tensor

from decodelib.limits import MAX_PATTERN_CHARACTERS, check_count
from decodelib.model.tokenizer import Tokenizer
from decodelib.rules.protocol import History, pure

MAX_CLASSES = 200  # each expands to hundreds of ranges
REMEMBERED_STATES = 256  # enough for every row of a batch and every beam


@lru_cache(maxsize=4)
def engine_tokenizer(tokenizer: Tokenizer) -> LLTokenizer:
    class Vocabulary(SimpleNamespace):
        def __call__(self, text: str) -> list[int]:
            return tokenizer.spell(text)

    vocabulary = Vocabulary(
        tokens=list(tokenizer.pieces),
        eos_token_id=tokenizer.eos_ids[0],
        bos_token_id=None,
        special_token_ids=list(tokenizer.special_ids),
    )
    return LLTokenizer(TokenizerWrapper(vocabulary), eos_token=list(tokenizer.eos_ids))


class Automaton:
    """The engine's state is a function of the generated ids, so the rule that holds it is pure.

    Recent states are remembered only to save replaying a text from its start at every step.
    """

    def __init__(self, tokenizer: Tokenizer, grammar: str, subject: str) -> None:
        self.subject = subject
        limits = LLParserLimits(verbose_errors=False)
        self.start = LLMatcher(engine_tokenizer(tokenizer), grammar, log_level=0, limits=limits)
        self.states: dict[tuple[int, ...], LLMatcher] = {}
        self.allowed(self.start.deep_copy())  # a bad grammar fails here, not mid-generation

    def constrain(self, logits: Tensor, history: History) -> Tensor:
        generated = tuple(History.of(history).generated)
        previous = self.states.get(generated[:-1]) if generated else None
        state = (previous or self.start).deep_copy()
        pending = list(generated[-1:] if previous else generated)
        if pending and state.try_consume_tokens(pending) < len(pending):
            self.raise_if_failed(state)
            return torch.full_like(logits, -math.inf)  # the text already breaks the grammar
        self.states[generated] = state
        if len(self.states) > REMEMBERED_STATES:
            self.states.pop(next(iter(self.states)), None)
        allowed = self.allowed(state.deep_copy())[: len(logits)]  # (V,)
        return torch.from_numpy(np.where(allowed, logits.numpy(force=True), -np.inf))

    def allowed(self, state: LLMatcher) -> np.ndarray:
        if len(state.compute_ff_bytes()) > MAX_PATTERN_CHARACTERS:
            raise ValueError(
                f"{self.subject} is too complex: it dictates more than "
                f"{MAX_PATTERN_CHARACTERS:,} characters in a row."
            )
        bits = np.frombuffer(state.compute_bitmask(), dtype=np.uint8)
        self.raise_if_failed(state)
        return np.unpackbits(bits, bitorder="little").view(bool)

    def raise_if_failed(self, state: LLMatcher) -> None:
        if state.is_error():
            reason = " ".join(state.get_error().split("<non-verbose")[0].split())
            reason = reason.replace("NoExtensionBias", "no text can satisfy it")
            reason = reason if len(reason) < 400 else f"{reason[:150]} ... {reason[-200:]}"
            raise ValueError(f"{self.subject} is invalid, unsupported or too complex: {reason}")


@cache
def python_class(letter: str) -> str:
    r"""Python's own \d, \s or \w, as ranges. The engine's differ on characters such as ²."""
    every_character = "".join(map(chr, [*range(0xD800), *range(0xE000, sys.maxunicode + 1)]))
    runs = re.findall(rf"\{letter.lower()}+", every_character)
    ranges = "".join(rf"\x{{{ord(run[0]):x}}}-\x{{{ord(run[-1]):x}}}" for run in runs)
    return f"[{'^' if letter.isupper() else ''}{ranges}]"


def engine_pattern(pattern: str) -> str:
    """`pattern` with Python's meaning of each character class written out."""
    classes = sum(letter in "dDsSwW" for letter in re.findall(r"\\(.)", pattern))
    check_count(r"The number of \d, \s and \w in a Regex pattern", classes, 0, MAX_CLASSES)

    def rewrite(escape: re.Match[str]) -> str:
        return python_class(escape[1]) if escape[1] in "dDsSwW" else escape[0]

    return re.sub(r"\\(.)", rewrite, pattern, flags=re.DOTALL)


@pure
@dataclass(frozen=True)
class Regex:
    """The continuation matches the pattern from start to end, as in re.fullmatch."""

    tokenizer: Tokenizer = field(repr=False)
    pattern: str
    automaton: Automaton = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.pattern, str):
            raise TypeError(f"Regex pattern must be a string, not {type(self.pattern).__name__}.")
        check_count("The length of a Regex pattern", len(self.pattern), 1, MAX_PATTERN_CHARACTERS)
        check_python_pattern(self.pattern)
        grammar = LLMatcher.grammar_from_regex(engine_pattern(self.pattern))
        automaton = Automaton(self.tokenizer, grammar, "The Regex pattern")
        object.__setattr__(self, "automaton", automaton)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        return self.automaton.constrain(logits, history)


def check_python_pattern(pattern: str) -> None:
    """Refuse what Python rejects, and what Python and the engine would read differently."""
    try:
        with warnings.catch_warnings(action="error"):  # [[:alpha:]] and [a&&b] only warn
            re.compile(pattern)
    except (re.error, FutureWarning, OverflowError, RecursionError) as error:
        raise ValueError(f"The Regex pattern is invalid: {error}") from None
    unescaped = re.sub(r"\\.", "_", pattern, flags=re.DOTALL)
    classes = re.findall(r"\[\^?\]?([^\]]*)\]", unescaped)
    if any("[" in inside for inside in classes):
        raise ValueError(r"The Regex pattern is unsupported: write [ inside a class as \[.")
    if re.search(r"[*+?}]\+|\(\?[a-z]*[ax]", re.sub(r"\[\^?\]?[^\]]*\]", "_", unescaped)):
        raise ValueError(
            "The Regex pattern is unsupported: no possessive quantifiers (*+), (?a) or (?x)."
        )


@pure
@dataclass(frozen=True)
class JsonSchema:
    """The continuation is one line of JSON that the schema accepts."""

    tokenizer: Tokenizer = field(repr=False)
    schema: dict[str, Any] | str = field(hash=False)
    automaton: Automaton = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        try:
            text = self.schema if isinstance(self.schema, str) else json.dumps(self.schema)
            check_count("The length of the schema", len(text), 1, MAX_PATTERN_CHARACTERS)
            object.__setattr__(self, "schema", json.loads(text))  # a copy that nobody else edits
            # Given free whitespace, a small model writes spaces until it runs out of tokens.
            grammar = LLMatcher.grammar_from_json_schema(
                text,
                overrides={
                    "whitespace_flexible": False,
                    "item_separator": ", ",
                    "key_separator": ": ",
                    "lenient": False,
                    "coerce_one_of": False,
                },
            )
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"The JsonSchema schema is invalid: {error}") from None
        automaton = Automaton(self.tokenizer, grammar, "The JsonSchema schema")
        object.__setattr__(self, "automaton", automaton)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        return self.automaton.constrain(logits, history)
