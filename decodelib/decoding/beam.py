"""Beam search: follow several texts at once, in search of the likeliest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor

from decodelib.decoding.draw import checked_seed
from decodelib.decoding.live_beam import LiveBeam, ruled_log_probs
from decodelib.decoding.pruning import Candidate, prune
from decodelib.limits import MAX_BEAMS, MAX_NEW_TOKENS, check_count, check_number
from decodelib.model.language_model import LanguageModel, Prompt
from decodelib.model.reader import Reader, check_model
from decodelib.model.tokenizer import Tokenizer
from decodelib.rules.history import History
from decodelib.rules.masks import keep_only
from decodelib.rules.own import OwnRules
from decodelib.rules.protocol import NoTokenLeft, Rule, checked_rules

MAX_BEAM_SLOTS = 32_768  # beams x tokens in the cache: 2.3 GB for GPT-2


@dataclass(frozen=True)
class Hypothesis:
    """A finished text."""

    text: str
    tokens: list[int] = field(repr=False)  # EOS included
    log_prob: float
    score: float  # log_prob / len(tokens) ** length_penalty
    stop_reason: Literal["eos", "length"]


@dataclass(frozen=True)
class BeamSearch:
    hypotheses: list[Hypothesis]  # best first
    steps: list[list[Candidate]] = field(repr=False)  # each step's best candidates, best first
    cropped: int  # how many tokens had fallen out of the context at the last step


@dataclass(frozen=True)
class BeamSettings:
    rules: Sequence[Rule]
    beams: int
    max_new_tokens: int
    length_penalty: float = 1.0
    early_stopping: bool | Literal["never"] = False
    seed: int = 0  # for any rule that uses random numbers: the search itself has none

    def __post_init__(self) -> None:
        check_count("beams", self.beams, 1, MAX_BEAMS)
        check_count("max_new_tokens", self.max_new_tokens, 1, MAX_NEW_TOKENS)
        check_number("length_penalty", self.length_penalty, -10, 10)
        if (value := self.early_stopping) not in (True, False, "never"):
            raise ValueError(f"early_stopping must be True, False or 'never', not {value!r}.")

    @property
    def must_end(self) -> bool:
        """Whether a rule counts a text as incomplete until it has ended, as Choice does."""
        return any(getattr(rule, "must_end", False) for rule in self.rules)


class Tree:
    """One prompt's search while it grows. It is over when no beam is live."""

    def __init__(
        self, tokenizer: Tokenizer, ids: list[int], rules: OwnRules, settings: BeamSettings
    ) -> None:
        self.tokenizer, self.settings, self.prompt_length = tokenizer, settings, len(ids)
        self.live = [LiveBeam(History(ids, [], tokenizer.eos_ids, seed=settings.seed), rules)]
        self.finished: list[Hypothesis] = []
        self.steps: list[list[Candidate]] = []

    def grow(self, logits: Tensor) -> list[int]:
        """Take one step from the (live, V) logits. Returns each new beam's parent."""
        try:
            ruled = ruled_log_probs(logits, self.live)  # (live, V)
        except NoTokenLeft:
            if not self.finished:
                raise
            self.live = []
            return []
        kept = self._rank(ruled)
        if kept and self._is_settled(best_total=kept[0].log_prob):
            kept = []
        self.live = [self.live[c.parent].child(c, ruled[c.parent]) for c in kept]
        return [c.parent for c in kept]

    def result(self, lm: LanguageModel) -> BeamSearch:
        """The search so far."""
        cropped = lm.cropped(self.prompt_length + len(self.steps) - 1)
        return BeamSearch(list(self.finished), list(self.steps), cropped)

    def _rank(self, ruled: Tensor) -> list[Candidate]:
        """Set the finished candidates aside, and return the ones that go on."""
        s, eos_ids = self.settings, self.tokenizer.eos_ids
        totals = torch.tensor([beam.log_prob for beam in self.live])[:, None] + ruled  # (live, V)
        is_last = len(self.steps) + 1 == s.max_new_tokens
        if is_last and s.must_end and totals[:, eos_ids].isfinite().any():  # the last chance to end
            totals = torch.stack([keep_only(row, eos_ids) for row in totals])
        step = prune(totals, s.beams, eos_ids, is_last)
        self.steps.append(step)
        for c in step:
            if c.fate == "finished":
                tokens = [*self.live[c.parent].history.generated, c.token]
                self.finished.append(finish(self.tokenizer, tokens, c.log_prob, s.length_penalty))
        self.finished = sorted(self.finished, key=self._merit, reverse=True)[: s.beams]
        return [c for c in step if c.fate == "kept"]

    def _merit(self, hypothesis: Hypothesis) -> tuple[bool, float]:
        is_complete = hypothesis.stop_reason == "eos" or not self.settings.must_end
        return is_complete, hypothesis.score

    def _is_settled(self, best_total: float) -> bool:
        """Whether the finished texts are good enough to give up on the best live beam."""
        s = self.settings
        if len(self.finished) < s.beams:
            return False
        if s.early_stopping is True or s.beams == 1:  # one beam is greedy: it ends at its first EOS
            return True
        hopeful = s.early_stopping == "never" and s.length_penalty > 0
        length = s.max_new_tokens if hopeful else len(self.steps)
        return best_total / length**s.length_penalty <= self.finished[-1].score


def beam_search(
    lm: LanguageModel,
    prompt: Prompt,
    rules: Sequence[Rule] = (),
    beams: int = 5,
    max_new_tokens: int = 30,
    length_penalty: float = 1.0,
    early_stopping: bool | Literal["never"] = False,
    use_cache: bool = True,
    seed: int = 0,
) -> BeamSearch:
    """Keep the `beams` likeliest continuations at every step. Rules see log-probabilities.

    Once `beams` texts have finished, the search ends at once (early_stopping=True), when no live
    beam would beat them by ending now (False), or when none could at any length ("never").
    """
    check_model(lm)
    rules, seed = checked_rules(rules), checked_seed(seed)
    settings = BeamSettings(rules, beams, max_new_tokens, length_penalty, early_stopping, seed)
    return search_together(lm, [prompt], settings, use_cache)[0]


def search_together(
    lm: LanguageModel, prompts: Sequence[Prompt], settings: BeamSettings, use_cache: bool = True
) -> list[BeamSearch]:
    """A search for each prompt, with all their beams in one batch."""
    *_, trees = growing_trees(lm, prompts, settings, use_cache)
    return [tree.result(lm) for tree in trees]


def growing_trees(
    lm: LanguageModel, prompts: Sequence[Prompt], settings: BeamSettings, use_cache: bool = True
) -> Iterator[list[Tree]]:
    """The same trees after each step."""
    rules = OwnRules(settings.rules)
    trees = [Tree(lm.tokenizer, lm.prompt_ids(p), rules.fork(), settings) for p in prompts]
    reader = Reader(lm, max(t.prompt_length for t in trees) + settings.max_new_tokens, use_cache)
    slots = len(trees) * settings.beams * reader.capacity
    check_count("beams x (prompt and new tokens)", slots, 1, MAX_BEAM_SLOTS)

    while growing := [tree for tree in trees if tree.live]:
        logits = reader.logits([beam.history for tree in growing for beam in tree.live])[:, -1, :]
        parents, first = [], 0
        for tree in growing:
            rows = len(tree.live)
            parents += [first + parent for parent in tree.grow(logits[first : first + rows])]
            first += rows
        if parents:
            reader.select(parents)
        yield trees


def finish(tokenizer: Tokenizer, tokens: list[int], log_prob: float, penalty: float) -> Hypothesis:
    score = log_prob / len(tokens) ** penalty
    if tokens[-1] in tokenizer.eos_ids:
        return Hypothesis(tokenizer.decode(tokens[:-1]), tokens, log_prob, score, "eos")
    return Hypothesis(tokenizer.decode(tokens), tokens, log_prob, score, "length")
