"""Speculative decoding: a cheap draft guesses ahead, and the target checks it in one pass."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from decodelib.decoding.drafts import Drafter, PromptLookup
from decodelib.decoding.draw import checked_seed, draw_by_race, text_rng
from decodelib.decoding.text import Stop, StopReason, TextStream, checked_stops
from decodelib.decoding.trace import check_room_for_logits
from decodelib.limits import MAX_LOOKAHEAD, MAX_NEW_TOKENS, check_count
from decodelib.model.language_model import LanguageModel, Prompt
from decodelib.model.reader import Reader, check_model
from decodelib.rules.history import History
from decodelib.rules.own import OwnRules
from decodelib.rules.protocol import Rule


@dataclass(frozen=True, eq=False)
class Verdict:
    """The target's decision on one guess."""

    guess: int
    accepted: bool
    p_guess: float  # the target's probability for the guess, after the rules
    q_guess: float  # the draft's
    uniform: float  # accepted if this is below p_guess / q_guess
    p: Tensor | None = field(repr=False)  # (V,) both whole distributions, if they were kept
    q: Tensor | None = field(repr=False)


@dataclass(frozen=True)
class Round:
    """One pass of the target."""

    guesses: list[int]
    verdicts: list[Verdict]  # up to the first rejection; later guesses are never judged
    tokens: list[int]  # the accepted guesses, then the target's own token unless the text ended
    seconds: float

    @property
    def accepted(self) -> int:
        return sum(verdict.accepted for verdict in self.verdicts)


@dataclass(frozen=True)
class Speculation:
    text: str
    tokens: list[int] = field(repr=False)
    stop_reason: StopReason | None  # None while it is still being written
    rounds: list[Round] = field(repr=False)
    seed: int
    cropped: int  # how many tokens had fallen out of the context at the last step

    @property
    def acceptance_rate(self) -> float:
        """The share of judged guesses that were accepted; 0 if there were none."""
        judged = sum(len(r.verdicts) for r in self.rounds)
        return sum(r.accepted for r in self.rounds) / max(judged, 1)


def accept_or_replace(p: Tensor, q: Tensor, guess: int, u: float, v: float) -> tuple[bool, int]:
    """Turn a guess drawn from q into a token drawn from p, given uniform numbers u and v."""
    if u < p[guess] / q[guess]:  # which has probability min(1, p / q)
        return True, guess
    return False, draw_by_race(residual(p, q), seed=v)


def residual(p: Tensor, q: Tensor) -> Tensor:
    """Where the target wants more than the draft offered, scaled to sum to 1. -> (V,)"""
    shortfall = (p - q).clamp(min=0)
    total = shortfall.sum()
    return shortfall / total if total > 0 else p  # 0 only if p and q differ by mere rounding


def speculate(
    lm: LanguageModel,
    draft: LanguageModel | PromptLookup,
    prompt: Prompt,
    rules: Sequence[Rule] = (),
    lookahead: int = 4,
    max_new_tokens: int = 50,
    seed: int | None = None,
    stop: Stop = None,
    keep_logits: bool = True,
) -> Speculation:
    """Continue `prompt` with exactly the distribution of `generate`, in fewer passes of `lm`."""
    request = (prompt, rules, lookahead, max_new_tokens, seed, stop, keep_logits)
    return deque(speculating(lm, draft, *request), maxlen=1).pop()


def speculating(
    lm: LanguageModel,
    draft: LanguageModel | PromptLookup,
    prompt: Prompt,
    rules: Sequence[Rule],
    lookahead: int,
    max_new_tokens: int,
    seed: int | None,
    stop: Stop = None,
    keep_logits: bool = True,
) -> Iterator[Speculation]:
    """The text so far: before the first round, and after each."""
    check_model(lm)
    check_count("lookahead", lookahead, 1, MAX_LOOKAHEAD)
    check_count("max_new_tokens", max_new_tokens, 0, MAX_NEW_TOKENS)
    if keep_logits:
        check_room_for_logits(2 * max_new_tokens, lm.tokenizer)
    own, seed = OwnRules(rules), checked_seed(seed)
    history = History(lm.prompt_ids(prompt), [], lm.tokenizer.eos_ids, seed=seed)
    longest = len(history) + max_new_tokens
    reader, drafter = Reader(lm, longest), Drafter(draft, lm, longest)
    output = TextStream(lm.tokenizer, checked_stops(stop), max_new_tokens)
    rng, text, rounds = text_rng(seed, history.prompt), "", list[Round]()

    while True:
        cropped = lm.cropped(len(history) - 1)
        yield Speculation(text, history.generated, output.stop_reason, [*rounds], seed, cropped)
        if output.stop_reason:
            return
        started, before = time.perf_counter(), len(history)
        # Past the context, each token has its own window, and one pass cannot check several.
        room = max(0, min(lookahead, output.tokens_left - 1, lm.context_length - len(history)))
        guesses = drafter.guesses(history, room, own, rng) if room else []
        guessed = [token for token, _ in guesses]
        verdicts: list[Verdict] = []
        for i, logits in enumerate(reader.logits([history + guessed], len(guessed) + 1)[0]):
            p = own.stages(logits, history)[-1].softmax(dim=-1)
            if i < len(guesses):
                (guess, q), u = guesses[i], rng.random()
                accepted, token = accept_or_replace(p, q, guess, u, rng.random())
                kept = (p, q) if keep_logits else (None, None)
                verdicts.append(
                    Verdict(guess, accepted, p[guess].item(), q[guess].item(), u, *kept)
                )
            else:  # every guess was accepted, and the same pass has scored the token after them
                accepted, token = False, draw_by_race(p, seed=rng.random())
            history = history.extended(token, p[token].item())
            text += output.push(token)
            if not accepted or output.stop_reason:
                break
        rounds.append(Round(guessed, verdicts, history[before:], time.perf_counter() - started))
