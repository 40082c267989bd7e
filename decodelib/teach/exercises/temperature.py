"""Lesson 03."""

from math import log

from torch import tensor

from decodelib.teach.checking import Case

EXERCISES = {
    "retemper": [
        Case(
            (tensor([0.75, 0.25]), 0.5),
            [0.9, 0.1],
            "At T = 0.5 the odds of 3 to 1 are squared, to 9 to 1.",
            {
                "Temperature divides logits, not probabilities: take the log first.": [
                    0.7311,
                    0.2689,
                ],
                "Nearly: now make them add up to 1.": [0.5625, 0.0625],
                "That multiplies by T. A low T should sharpen.": [0.634, 0.366],
                "Dividing probabilities by T cancels out. Work on their logs.": [0.75, 0.25],
            },
        ),
        Case(
            (tensor([0.9, 0.1]), 2.0),
            [0.75, 0.25],
            "At T = 2 the odds of 9 to 1 become their square root, 3 to 1.",
        ),
        Case((tensor([0.5, 0.5, 0.0]), 2.0), [0.5, 0.5, 0.0], "Impossible stays impossible."),
    ],
    "temperature_for": [
        Case(
            (tensor([log(81), 0.0]), 0.469),
            2.0,
            "At T = 2 these logits give [0.9, 0.1], which has that entropy.",
            {
                "The search ran the wrong way: too much entropy calls for a lower T.": 100.0,
                "That entropy is in nats. Bits need log2.": 2.8778,
            },
        ),
        Case(
            (tensor([log(2) / 4, 0.0, 0.0]), 1.5),
            0.25,
            "At T = 0.25 these give [0.5, 0.25, 0.25]. Search finely, and below 1 too.",
        ),
    ],
}
