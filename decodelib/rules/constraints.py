"""Rules that say what the text may be, by removing the tokens that would break the promise."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from decodelib.limits import MAX_NEW_TOKENS, MAX_PHRASE_CHARACTERS, MAX_PHRASES, check_count
from decodelib.model.tokenizer import Tokenizer
from decodelib.rules.masks import keep_only, remove
from decodelib.rules.protocol import History, pure


@pure
@dataclass(frozen=True)
class MinLength:
    """Forbid EOS until n new tokens have been written."""

    n: int

    def __post_init__(self) -> None:
        check_count("MinLength n", self.n, 0, MAX_NEW_TOKENS)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        history = History.of(history)
        if len(history.generated) >= self.n:
            return logits
        return remove(logits, [eos for eos in history.eos_ids if eos < len(logits)])


@pure
@dataclass(frozen=True)
class ForceTokens:
    """Make the continuation begin with these ids, then leave the model free."""

    ids: Sequence[int]

    def __post_init__(self) -> None:
        if isinstance(self.ids, str) or not isinstance(self.ids, Iterable):
            raise TypeError("ForceTokens takes a list of ids: use lm.tokenizer.encode(text).")
        object.__setattr__(self, "ids", tuple(self.ids))
        check_count("The number of ForceTokens ids", len(self.ids), 0, MAX_NEW_TOKENS)
        for token in self.ids:
            check_count("A ForceTokens id", token, 0)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        step = len(History.of(history).generated)
        if step >= len(self.ids):
            return logits
        check_count("A ForceTokens id", self.ids[step], 0, len(logits) - 1)
        return keep_only(logits, [self.ids[step]])


def checked_phrases(name: str, phrases: Sequence[str]) -> tuple[str, ...]:
    if isinstance(phrases, str):
        raise TypeError(f"{name} must be a list of strings, such as [{phrases[:40]!r}].")
    phrases = tuple(phrases)
    check_count(f"The number of {name}", len(phrases), 1, MAX_PHRASES)
    for phrase in phrases:
        if not isinstance(phrase, str):
            raise TypeError(f"{name} must be strings, not {phrase!r}.")
        check_count(f"The length of each of the {name}", len(phrase), 1, MAX_PHRASE_CHARACTERS)
    return phrases


@pure
@dataclass(frozen=True)
class Choice:
    """The continuation is exactly one of the options, and then ends. Spaces count."""

    tokenizer: Tokenizer = field(repr=False)
    options: Sequence[str]
    spellings: list[list[int]] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "options", checked_phrases("Choice options", self.options))
        object.__setattr__(self, "spellings", [self.tokenizer.spell(o) for o in self.options])

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        written = History.of(history).generated
        allowed: list[int] = []
        for ids in self.spellings:  # each option, as the tokenizer splits it
            if ids == written:  # complete: the text may end here
                allowed += self.tokenizer.eos_ids
            elif ids[: len(written)] == written:  # under way: its next token may follow
                allowed.append(ids[len(written)])
        return keep_only(logits, allowed)


@pure
@dataclass(frozen=True)
class BadWords:
    """Never write these words, with or without a leading space, however they are split up.

    Case matters, and a longer word with a token of its own is free: "dog" does not ban " dogs".
    """

    tokenizer: Tokenizer = field(repr=False)
    words: Sequence[str]
    # The bytes of a word written so far -> the tokens that would finish it.
    finishers: dict[bytes, list[int]] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "words", checked_phrases("BadWords words", self.words))
        bare = {word.lstrip(" ") or word for word in self.words}
        finishers: dict[bytes, list[int]] = {}
        for form in [(space + word).encode() for word in bare for space in ("", " ")]:
            for split in range(len(form)):
                if tokens := self.tokenizer.ids_by_piece.get(form[split:]):
                    finishers.setdefault(form[:split], []).extend(tokens)
        object.__setattr__(self, "finishers", finishers)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        ending, banned = b"", list(self.finishers.get(b"", []))
        longest = max(map(len, self.finishers), default=0)
        for token in reversed(history):  # try ever longer endings as the start of a banned word
            ending = self.tokenizer.pieces[token] + ending
            if len(ending) > longest:
                break
            banned += self.finishers.get(ending, [])
        return remove(logits, banned)
