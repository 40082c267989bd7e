"""Feeds growing texts to a model, and decides what can stay in its cache."""

import math
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from decodelib.model.prompts import Prompt

if TYPE_CHECKING:  # which itself scores with a Reader
    from decodelib.model.language_model import LanguageModel

PAD = 0  # any id will do: nothing attends to padding
PREFILL_TOKENS = 512


def check_model(lm: object) -> None:
    if not hasattr(lm, "prompt_ids"):
        kind = type(lm).__name__
        raise TypeError(f'The first argument must be a model from dl.load("gpt2"), not a {kind}.')


def shared_length(a: list[int], b: list[int]) -> int:
    """How many tokens the two have in common at their start."""
    size = min(len(a), len(b))
    return size if a[:size] == b[:size] else next(i for i in range(size) if a[i] != b[i])


class Reader:
    """Give it whole texts; it runs the model on just the part that it has not read before.

    That one comparison serves every decoder. A new token is appended, a rejected draft is
    rewound, and a text cropped to the context no longer matches, so it is read afresh.
    """

    def __init__(
        self, lm: "LanguageModel", longest: int | None = None, use_cache: bool = True
    ) -> None:
        check_model(lm)
        self.lm, self.use_cache = lm, use_cache
        self.capacity = min(longest or lm.context_length, lm.context_length)
        self.cache: Any = None
        self.seen: list[list[int]] = []  # the padded rows that the cache holds
        self.padding: list[int] = []
        self.answers: deque[tuple[list[int], Tensor]] = deque(maxlen=0)

    def next_logits(self, prompt: Prompt) -> Tensor:
        """The logits for the token after one text. -> (V,)"""
        ids = self.lm.prompt_ids(prompt)
        logits = next((z for asked, z in self.answers if asked == ids), None)
        if logits is None:
            logits = self.logits([ids])[0, -1]
            self.answers.append((ids, logits))
        return logits.clone()

    def remember(self, count: int) -> None:
        """Keep this many of next_logits' answers, for texts that will be asked about again."""
        self.answers = deque(self.answers, count)

    @torch.inference_mode()
    def logits(self, texts: Sequence[list[int]], last: int = 1) -> Tensor:
        """B lists of ids -> (B, last, V) logits for the last positions of each."""
        self.lm.require_eval_mode()
        windows = [text[-self.lm.context_length :] for text in texts]
        if self.cache is not None:
            rows = [[PAD] * pad + ids for pad, ids in zip(self.padding, windows, strict=True)]
            if all(len(row) == len(rows[0]) <= self.capacity for row in rows):
                reusable = min(map(shared_length, rows, self.seen))
                self.cache.truncate(min(reusable, len(rows[0]) - last))
                return self._run(rows, last)
        return self._start(windows, last)

    @torch.inference_mode()
    def select(self, rows: list[int]) -> None:
        """Go on with these rows only, in this order. A row may appear more than once."""
        if self.cache is not None and rows != list(range(len(self.seen))):
            shared = [  # between each row as it is and the row that takes its place
                shared_length(self.seen[old], self.seen[new])
                if self.padding[old] == self.padding[new]
                else 0
                for old, new in zip(range(len(self.seen)), rows, strict=False)
            ]
            self.cache.select(rows, shared)
            self.seen = [self.seen[row] for row in rows]
            self.padding = [self.padding[row] for row in rows]

    def _start(self, windows: list[list[int]], last: int) -> Tensor:
        """Read from the beginning. Equal texts are computed once, then copied."""
        distinct = {ids: row for row, ids in enumerate(dict.fromkeys(map(tuple, windows)))}
        width = max(map(len, distinct))
        self.padding = [width - len(ids) for ids in distinct]
        self.cache = self.lm.net.new_cache(len(distinct), self.capacity) if self.use_cache else None
        logits = self._run([[PAD] * (width - len(ids)) + list(ids) for ids in distinct], last)
        sources = [distinct[tuple(ids)] for ids in windows]
        self.select(sources)
        return logits[sources]

    def _run(self, rows: list[list[int]], last: int) -> Tensor:
        cached = 0 if self.cache is None else self.cache.length
        ids = torch.tensor([row[cached:] for row in rows], device=self.lm.device)  # (B, T)
        padding = torch.tensor(self.padding, device=self.lm.device) if any(self.padding) else None
        self.seen = rows
        # A long prompt goes in by parts, which skips much of the masked half of attention.
        parts = 1 if self.cache is None else math.ceil(ids.shape[1] / max(PREFILL_TOKENS, 2 * last))
        try:
            for part in ids.tensor_split(parts, dim=1):
                logits = self.lm.net(part, self.cache, padding, last)
        except BaseException:  # an interruption may leave only some layers' caches written
            self.cache = None
            raise
        return logits.cpu()
