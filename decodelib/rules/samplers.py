"""Samplers of today's engines: a bias, a cut by deviations, a cut of the head, and a thermostat."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from decodelib.limits import MAX_BIASES, check_count, check_number
from decodelib.rules.history import History
from decodelib.rules.masks import remove, remove_below
from decodelib.rules.protocol import pure

LEAST_PROBABILITY = 1e-45  # float32 has nothing between this and 0


@pure
@dataclass(frozen=True)
class LogitBias:
    """Add a fixed amount to the logits of some tokens. -math.inf removes one."""

    biases: Mapping[int, float]

    def __post_init__(self) -> None:
        if not isinstance(self.biases, Mapping):
            raise TypeError(f"LogitBias takes a dict, {{token id: bias}}, not {self.biases!r}.")
        check_count("The number of biases", len(self.biases), 0, MAX_BIASES)
        for token, bias in self.biases.items():
            check_count("A LogitBias key (a token's id, from tokenizer.encode)", token, 0)
            if bias != -math.inf:
                check_number("A LogitBias bias, unless it is -inf,", bias, -1e3, 1e3)
        own = {int(token): float(bias) for token, bias in self.biases.items()}
        object.__setattr__(self, "biases", own)  # so that the caller's dict may change

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        check_count("A LogitBias key", max(self.biases, default=0), 0, len(logits) - 1)
        bias = torch.zeros_like(logits)  # (V,)
        bias[list(self.biases)] = torch.tensor(list(self.biases.values()))
        return logits + bias


@pure
@dataclass(frozen=True)
class TopNSigma:
    """Keep the tokens whose logit is within n standard deviations of the largest."""

    n: float

    def __post_init__(self) -> None:
        check_number("TopNSigma n", self.n, 0, 1e3, open_low=True)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        alive = logits[logits > -math.inf].double()
        sigma = alive.std(correction=0)
        return remove_below(logits, alive.max() - self.n * sigma)


@dataclass(frozen=True)
class Xtc:
    """Exclude top choices: now and then, of the tokens that reach a threshold, keep the last."""

    threshold: float = 0.1
    probability: float = 0.5

    def __post_init__(self) -> None:
        check_number("Xtc threshold", self.threshold, 0, 1, open_low=True)
        check_number("Xtc probability", self.probability, 0, 1)

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        if history.rng.random() >= self.probability:
            return logits
        count = int((logits.softmax(dim=-1) >= self.threshold).sum())
        top_choices = logits.topk(count).indices.tolist()  # likeliest first
        return remove(logits, top_choices[:-1])


@pure
@dataclass(frozen=True)
class Mirostat:
    """Mirostat 2: move a limit on surprisal, so that the draws average tau bits. Put it last."""

    tau: float = 5.0
    eta: float = 0.1

    def __post_init__(self) -> None:
        check_number("Mirostat tau", self.tau, 0, 100, open_low=True)
        check_number("Mirostat eta", self.eta, 0, 10)

    def mu(self, history: History) -> float:
        """The limit in bits. Every draw so far has moved it against its own error."""
        mu = 2 * self.tau
        for probability in History.of(history).probabilities:
            surprisal = -math.log2(max(probability, LEAST_PROBABILITY))
            mu -= self.eta * (surprisal - self.tau)
        return mu

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        surprisal = -logits.log_softmax(dim=-1) / math.log(2)  # (V,) bits
        limit = max(self.mu(history), surprisal.min().item())  # the leader always stays
        return logits.masked_fill(surprisal > limit, -math.inf)
