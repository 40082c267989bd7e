"""Where speculation's guesses come from: a smaller model, or the text itself."""

import random
from dataclasses import dataclass

import torch
from torch import Tensor

from decodelib.decoding.draw import draw_by_race
from decodelib.limits import check_count
from decodelib.model.language_model import LanguageModel
from decodelib.model.reader import Reader
from decodelib.rules.history import History
from decodelib.rules.own import OwnRules
from decodelib.rules.protocol import NoTokenLeft

Guess = tuple[int, Tensor]  # a token, and the (V,) distribution q that it was drawn from


@dataclass(frozen=True)
class PromptLookup:
    """A draft with no model: find the last few tokens earlier in the text, copy what followed."""

    ngram: int = 3

    def __post_init__(self) -> None:
        check_count("PromptLookup ngram", self.ngram, 1, 32)

    def continuation(self, ids: list[int], count: int) -> list[int]:
        for n in reversed(range(1, self.ngram + 1)):  # the longest match is the best evidence
            for end in reversed(range(n, len(ids))):  # and then the latest
                if ids[end - n : end] == ids[-n:]:
                    return ids[end : end + count]
        return []


class Drafter:
    """Makes the guesses, from either kind of draft."""

    def __init__(
        self, draft: LanguageModel | PromptLookup, target: LanguageModel, longest: int
    ) -> None:
        if not isinstance(draft, LanguageModel | PromptLookup):
            raise TypeError(f"draft must be a loaded model or PromptLookup(), not {draft!r}.")
        if isinstance(draft, LanguageModel) and draft.tokenizer.pieces != target.tokenizer.pieces:
            raise ValueError(
                f"{draft.name} cannot draft for {target.name}: their vocabularies differ, so the "
                "same id means different text. Use a model of the same family, or PromptLookup()."
            )
        self.source = Reader(draft, longest) if isinstance(draft, LanguageModel) else draft
        self.vocab_size = target.tokenizer.vocab_size

    def guesses(
        self, history: History, count: int, rules: OwnRules, rng: random.Random
    ) -> list[Guess]:
        if isinstance(self.source, PromptLookup):  # a copied token is certain: all of q is on it
            return [
                (token, torch.zeros(self.vocab_size).index_fill_(0, torch.tensor(token), 1.0))
                for token in self.source.continuation(history, count)
            ]
        guesses: list[Guess] = []
        rules = rules.fork_for_guesses(count)  # one that is thrown away must leave no mark
        while len(guesses) < count and not (guesses and history[-1] in history.eos_ids):
            try:
                logits = rules.stages(self.source.logits([history])[0, -1], history)[-1]
            except NoTokenLeft:  # a dead end for the draft need not be one for the target
                break
            q = logits.softmax(dim=-1)
            token = draw_by_race(q, seed=rng.random())
            guesses.append((token, q))
            history = history.extended(token, q[token].item())
        return guesses
