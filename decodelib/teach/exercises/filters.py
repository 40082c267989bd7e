"""Lesson 04."""

from math import inf

from torch import tensor

from decodelib.teach.checking import Case

EXERCISES = {
    "nucleus_size": [
        Case(
            (tensor([0.95, 0.05]), 0.9),
            1,
            "The likeliest token reaches p by itself. Return a count.",
            {"The token that crosses p stays.": 0},
        ),
        Case(
            (tensor([0.1, 0.2, 0.7]), 0.6),
            1,
            "0.7 reaches p by itself.",
            {"Sort first, likeliest first.": 3},
        ),
        Case(
            (tensor([0.5, 0.25, 0.25]), 0.75),
            2,
            "The running totals are 0.5, 0.75 and 1.",
            {"A total of exactly p is enough.": 3},
        ),
        Case(
            (tensor([0.5, 0.35, 0.1, 0.05]), 0.9),
            3,
            "The running totals are 0.5, 0.85, 0.95 and 1.",
        ),
    ],
    "epsilon": [
        Case(
            (tensor([5.0, 4.0, 1.0]), [], 0.1),
            [5.0, 4.0, -inf],
            "Return logits: unchanged for the survivors, -inf for the rest.",
            {
                "Compare probabilities with the floor, not logits.": [5.0, 4.0, 1.0],
                "A logit of 0 is still possible. Use -inf to remove a token.": [5.0, 4.0, 0.0],
            },
        ),
        Case(
            (tensor([1.0, 0.9, 0.8]), [], 0.5),
            [1.0, -inf, -inf],
            "The probabilities are 0.37, 0.33 and 0.30: only the leader may stay.",
            {"Every token is below the floor, but the likeliest must stay.": [-inf, -inf, -inf]},
        ),
    ],
}
