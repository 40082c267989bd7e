"""Makes up arguments for an exercise. The same seed gives the same ones on every machine."""

import math
import random

import torch
from torch import Tensor

from decodelib.model.language_model import LanguageModel
from decodelib.rules.filters import Temperature, TopK
from decodelib.rules.penalties import FrequencyPenalty
from decodelib.rules.protocol import Rule
from decodelib.teach.toys import TINY_PIECES, tiny_gpt2


class Dice(random.Random):
    """Cases grow as they go, so that the first one that an answer fails is easy to read."""

    size = 1

    def count(self, least: int = 0, most: int = 10**6) -> int:
        return self.randint(least, min(most, least + self.size))

    def number(self, low: float, high: float) -> float:
        return round(self.uniform(low, high), 3)

    def ids(self, length: int, vocab_size: int = len(TINY_PIECES) - 1) -> list[int]:
        return [self.randrange(vocab_size) for _ in range(length)]

    def text(self, length: int, letters: str = "abcd") -> str:
        return "".join(self.choices(letters, k=length))

    def tensor(self, *shape: int, spread: float = 3) -> Tensor:
        """Numbers between -spread and spread, no two of them equal."""
        count = math.prod(shape)
        steps = max(300, 2 * count)
        numbers = torch.tensor(self.sample(range(-steps, steps), count), dtype=torch.float32)
        return (numbers * spread / steps).view(shape)

    def logits(self, *shape: int) -> Tensor:
        """With an offset, as a real model's have."""
        return self.tensor(*shape) + self.choice([0, 0, 7, -20, -110])

    def probs(self, *shape: int) -> Tensor:
        """Each row adds up to 1."""
        return self.tensor(*shape).softmax(dim=-1)

    def model(self, context: int = 64) -> LanguageModel:
        return tiny_gpt2(self.randrange(100), context)

    def rules(self) -> list[Rule]:
        """Up to three, in any order. The penalty depends on the whole history."""
        rules: list[Rule] = [
            FrequencyPenalty(self.number(0.5, 2)),
            Temperature(self.number(0.5, 2)),
            TopK(self.randint(3, 6)),
        ]
        return self.sample(rules, self.count(0, 3))

    def prompt(self) -> list[int]:
        return self.ids(self.count(1, 12))
