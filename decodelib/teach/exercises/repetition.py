"""Lesson 05."""

from torch import tensor

from decodelib.teach.checking import Case

EXERCISES = {
    "repeated_share": [
        Case(
            ([1, 2, 1, 2], 2),
            1 / 3,
            "The 2-grams are (1, 2), (2, 1) and (1, 2): one in three is a repeat.",
            {
                "The last n-gram is missing: there are len(ids) - n + 1 of them.": 0.0,
                "That is the share of new n-grams, or it counts first occurrences too.": 2 / 3,
                "Divide by the number of n-grams, not of tokens.": 1 / 4,
            },
        ),
        Case(([7, 7, 7, 7], 1), 3 / 4, "Every occurrence after the first is a repeat."),
        Case(([1, 2, 3, 1, 2, 4], 3), 0.0, "(1, 2) comes twice, but no run of three does."),
        Case(([1], 2), 0.0, "A list shorter than n has no n-grams."),
    ],
    "recent_penalty": [
        Case(
            (tensor([3.0, 3.0]), [0, 1], 1.0, 1),
            [3.0, 2.0],
            "The last id is 1, so only logit 1 loses a.",
            {
                "Only the last `window` ids count.": [2.0, 2.0],
                "The window is at the end of the history, not the start.": [2.0, 3.0],
            },
        ),
        Case(
            (tensor([3.0, -3.0]), [1, 1], 0.5, 5),
            [3.0, -3.5],
            "Token 1 is in the window, so it loses a, whatever its sign.",
            {"Subtract once, however often the token occurs.": [3.0, -4.0]},
        ),
        Case((tensor([1.0, 2.0]), [], 1.0, 5), [1.0, 2.0], "The history can be empty."),
    ],
}
