"""How spread out a distribution is, and how far apart two are."""

import math

from torch import Tensor

from decodelib.rules.probabilities import checked_probs

TINY = 1e-37  # stands in for 0 inside a logarithm, so that 0 log 0 counts as 0


def entropy(probs: Tensor) -> float:
    """The average surprise of a draw, in bits. (V,) -> a number from 0 to log2(V)"""
    probs = checked_probs(probs)
    return abs((probs * probs.clamp(min=TINY).log2()).sum().item())


def kl_divergence(reference: Tensor, other: Tensor) -> Tensor:
    """KL(reference || other) in nats, from logits. (..., V), (..., V) -> (...)"""
    log_p, log_q = reference.log_softmax(dim=-1), other.log_softmax(dim=-1)
    return (log_p.exp() * (log_p - log_q)).nansum(dim=-1)


def total_variation(p: Tensor, q: Tensor) -> float:
    """The share of the probability that must move to turn p into q. (V,), (V,) -> 0 to 1"""
    return (p - q).abs().sum().item() / 2


def bits(log_prob: float) -> float:
    """The surprisal, -log2 p, of an event with natural log-probability `log_prob`."""
    return abs(log_prob) / math.log(2)
