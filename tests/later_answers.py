"""As in model_answers.py, for lessons 14 and on."""

import itertools
import math
from collections import Counter

import decodelib as dl


def matches(ids, token):
    """How far back from each `token` the list agrees with its own end."""
    for place in (place for place, each in enumerate(ids) if each == token):
        pairs = zip(ids[:place][::-1], ids[::-1], strict=False)
        yield len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))


def counts_in_turn(lm, ids, rules):
    logits, counts = lm.logits(ids)[-1], []
    for rule in rules:
        logits = rule(logits, dl.History(ids))
        counts.append(int(logits.isfinite().sum()))
    return counts


def green_share(lm, ids, mark):
    probs = lm.logits(ids)[-1].softmax(-1)
    green = float(probs @ mark.green_list(ids[-1], len(probs)).float())
    return green * math.exp(mark.delta) / (green * math.exp(mark.delta) + 1 - green)


def settled(answers, remaining):
    (_, first), (_, second), *_ = [*Counter(answers).most_common(), (None, 0), (None, 0)]
    return first - second > remaining


def sums_hold(text):
    sums = [part.split() for part in text.split(".") if "=" in part]
    return sums != [] and all(
        int(a) + int(b) * (1 if s == "+" else -1) == int(c) for a, s, b, _, c in sums
    )


def tries(lm, prompt, rules, verify, limit):
    texts = [dl.generate(lm, prompt, rules, 2, seed=i).text for i in range(limit)]
    return texts[: next((i + 1 for i, text in enumerate(texts) if verify(text)), limit)]


ANSWERS = {
    "next_mu": [
        lambda mu, p, tau, eta: mu + eta * (tau + math.log(p, 2)),
        ("mu - eta", "mu + eta"),
        ("log2", "log"),
        ("-math.log2", "math.log2"),
    ],
    "repeat_length": [
        lambda ids, token: max(matches(ids, token), default=0),
        ("max(longest, length)", "max(longest, length + 1)"),
        ("max(longest, length)", "length"),
    ],
    "survivor_counts": [
        counts_in_turn,
        ("rules[: i + 1]", "rules[i : i + 1]"),
        ("rules[: i + 1]", "rules[:i]"),
        ("], ids)", "])"),
    ],
    "guide": [
        lambda p, q, s: (weights := p**s * q ** (1 - s)) / weights.sum(),
        lambda p, q, s: q + s * (p - q),
        ("(unwanted.log() + ", "(wanted.log() + "),
        (".softmax(dim=-1)", ".exp()"),
    ],
    "pairs_needed": [
        lambda r, g, z: next(
            n for n in itertools.count(1) if (r - g) * n >= z * (n * g * (1 - g)) ** 0.5
        ),
        ("math.ceil", "math.floor"),
        ("gamma * (1 - gamma)", "rate * (1 - rate)"),
        lambda r, g, z: math.ceil(z * (g * (1 - g)) ** 0.5 / (r - g)),
    ],
    "green_chance": [green_share, ("[mark], ids", "[], ids")],
    "vote_is_over": [
        settled,
        ("] > tally", "] >= tally"),
        ("tally[-2]", "sum(tally[:-1])"),
    ],
    "steps_hold": [sums_hold, ("all(holds", "any(holds"), ("bool(holds) and ", "")],
    "until_verified": [
        tries,
        ("break", "pass"),
        ("break", "return texts[:-1]"),
    ],
}
