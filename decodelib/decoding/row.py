"""One text while it is being written. It owns all its state, so no other row affects it."""

import time

from torch import Tensor

from decodelib.decoding.draw import draw_by_race, place_on_line, text_rng
from decodelib.decoding.text import TextStream
from decodelib.decoding.trace import Step, Trace
from decodelib.rules.history import History
from decodelib.rules.own import OwnRules
from decodelib.rules.protocol import is_pure


class Row:
    def __init__(
        self, trace: Trace, output: TextStream, rules: OwnRules, keep_logits: bool, start: list[int]
    ) -> None:
        self.trace, self.output, self.keep_logits, self.start = trace, output, keep_logits, start
        self.rng = text_rng(trace.seed, trace.prompt_tokens)
        # A rule may hold a cache, so a row has its own copy only from its first step to its last.
        self.fresh_rules = self.rules = rules
        trace.stop_reason = output.stop_reason
        trace.copies = rules.rules if keep_logits else None

    @property
    def full_length(self) -> int:
        """How many tokens the text would have if it ran to the limit."""
        return len(self.trace.prompt_tokens) + len(self.trace.steps) + self.output.tokens_left

    def advance(self, logits: Tensor, history: History, model_seconds: float, cropped: int) -> Step:
        """Choose the next token from its (V,) logits, and record it."""
        started = time.perf_counter()
        if not self.trace.steps:
            self.rules = self.fresh_rules.fork()
        stages = self.rules.stages(logits, history)
        probs = stages[-1].softmax(dim=-1)  # (V,)
        token = draw_by_race(probs, seed=self.rng.random())
        if len(self.trace.steps) < len(self.start):  # the rules go on as if it had been drawn
            token = self.start[len(self.trace.steps)]
            probs = probs if probs[token] > 0 else logits.softmax(dim=-1)

        recorded = [i for i, rule in enumerate(self.trace.rules) if not is_pure(rule)]
        step = Step(
            token,
            text=self.output.push(token),
            logits=logits if self.keep_logits else None,
            outputs={i: stages[i + 1] for i in recorded} if self.keep_logits else {},
            log_prob=logits.log_softmax(dim=-1)[token].item(),
            probability=probs[token].item(),
            uniform=place_on_line(probs, token, share=self.rng.random()),
            seconds=model_seconds + time.perf_counter() - started,
            cropped=cropped,
        )
        self._record(step)
        return step

    def _record(self, step: Step) -> None:
        self.trace.steps.append(step)
        self.trace.stop_reason = self.output.stop_reason
        self.trace.copies = self.rules.rules if self.keep_logits else None
        if self.trace.stop_reason:
            self.rules = self.fresh_rules
