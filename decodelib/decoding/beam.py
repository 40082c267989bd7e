"""Beam search: follow several texts at once, in search of the likeliest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor

from decodelib.decoding.protocol import History, NoTokenLeft, Rule, checked_rules, stages
from decodelib.limits import MAX_BEAMS, MAX_NEW_TOKENS, check_count, check_number
from decodelib.model.language_model import LanguageModel, Prompt
from decodelib.model.reader import Reader
from decodelib.model.tokenizer import Tokenizer

MAX_BEAM_SLOTS = 32_768  # beams x tokens in the cache: 2.3 GB for GPT-2
Fate = Literal["kept", "pruned", "finished"]


@dataclass(frozen=True)
class Candidate:
    """A branch of the tree: one beam with one more token, and what became of it."""

    parent: int  # which of the previous step's kept candidates it extends
    token: int
    log_prob: float  # of the whole continuation so far, after the rules
    fate: Fate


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


def beam_search(
    lm: LanguageModel,
    prompt: Prompt,
    rules: Sequence[Rule] = (),
    beams: int = 5,
    max_new_tokens: int = 30,
    length_penalty: float = 1.0,
    early_stopping: bool | Literal["never"] = False,
    use_cache: bool = True,
) -> BeamSearch:
    """Keep the `beams` likeliest continuations at every step. Rules see log-probabilities.

    Once `beams` texts have finished, the search ends at once (early_stopping=True), when no live
    beam would beat them by ending now (False), or when none could at any length ("never").
    """
    check_count("beams", beams, 1, MAX_BEAMS)
    check_count("max_new_tokens", max_new_tokens, 1, MAX_NEW_TOKENS)
    check_number("length_penalty", length_penalty, -10, 10)
    if early_stopping not in (True, False, "never"):
        raise ValueError(f"early_stopping must be True, False or 'never', not {early_stopping!r}.")
    rules, ids, eos_ids = checked_rules(rules), lm.prompt_ids(prompt), lm.tokenizer.eos_ids
    reader = Reader(lm, len(ids) + max_new_tokens, use_cache)
    check_count("beams x (prompt and new tokens)", beams * reader.capacity, 1, MAX_BEAM_SLOTS)

    live, totals = [History(ids, [], eos_ids)], torch.zeros(1)
    finished: list[Hypothesis] = []
    steps: list[list[Candidate]] = []
    for length in range(1, max_new_tokens + 1):
        try:
            log_probs = ruled_log_probs(reader.logits(live)[:, -1, :], rules, live)  # (beams, V)
        except NoTokenLeft:
            if finished:
                break
            raise
        step = prune(totals[:, None] + log_probs, beams, eos_ids, length == max_new_tokens)
        steps.append(step)

        for c in step:
            if c.fate == "finished":
                tokens = live[c.parent].extended(c.token).generated
                finished.append(finish(lm.tokenizer, tokens, c.log_prob, length_penalty))
        finished = sorted(finished, key=lambda hypothesis: -hypothesis.score)[:beams]
        kept = [c for c in step if c.fate == "kept"]
        if not kept:
            break
        if len(finished) == beams:
            hopeful = early_stopping == "never" and length_penalty > 0
            best_hope = kept[0].log_prob / (max_new_tokens if hopeful else length) ** length_penalty
            # One beam is greedy decoding, which ends at its first EOS.
            if early_stopping is True or beams == 1 or best_hope <= finished[-1].score:
                break

        live = [live[c.parent].extended(c.token) for c in kept]
        totals = torch.tensor([c.log_prob for c in kept])
        reader.select([c.parent for c in kept])
    return BeamSearch(finished, steps, lm.cropped(len(ids) + len(steps) - 1))


def prune(totals: Tensor, beams: int, eos_ids: Sequence[int], is_last: bool) -> list[Candidate]:
    """Rank every (beam, token) pair by its (beams, V) total log-probability, and keep the best."""
    V = totals.shape[1]
    # Look at enough pairs to leave `beams` alive even if every beam's best move is to end.
    best = totals.flatten().topk(min((1 + len(eos_ids)) * beams, totals.numel()))
    candidates: list[Candidate] = []
    for total, index in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        if total == -math.inf:  # a rule forbade this pair, and all that follow
            break
        parent, token = divmod(index, V)
        fate: Fate
        if token in eos_ids or is_last:
            fate = "finished" if len(candidates) < beams else "pruned"
        else:
            fate = "kept" if sum(c.fate == "kept" for c in candidates) < beams else "pruned"
        candidates.append(Candidate(parent, token, total, fate))
    return candidates


def ruled_log_probs(logits: Tensor, rules: Sequence[Rule], live: list[History]) -> Tensor:
    """(beams, V) -> (beams, V). A beam that the rules leave no token dies; the rest go on."""
    rows, dead_ends = [], []
    for log_probs, history in zip(logits.log_softmax(dim=-1), live, strict=True):
        try:
            rows.append(stages(log_probs, rules, history)[-1])
        except NoTokenLeft as error:
            dead_ends.append(error)
            rows.append(torch.full_like(log_probs, -math.inf))
    if len(dead_ends) == len(live):
        raise dead_ends[0]
    return torch.stack(rows)


def finish(tokenizer: Tokenizer, tokens: list[int], log_prob: float, penalty: float) -> Hypothesis:
    score = log_prob / len(tokens) ** penalty
    if tokens[-1] in tokenizer.eos_ids:
        return Hypothesis(tokenizer.decode(tokens[:-1]), tokens, log_prob, score, "eos")
    return Hypothesis(tokenizer.decode(tokens), tokens, log_prob, score, "length")
