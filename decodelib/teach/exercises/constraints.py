"""Lesson 11."""

from decodelib.teach.checking import Case

EXERCISES = {
    "allowed_tokens": [
        Case(
            (["y", "yes", "no"], "yes", ""),
            [0, 1],
            "'y' and 'yes' are both beginnings of 'yes'.",
            {
                "A token may also cover just part of the option.": [1],
                "Return ids, not strings.": ["y", "yes"],
            },
        ),
        Case(
            (["y", "e", "es"], "yes", "y"),
            [1, 2],
            "After 'y', both 'e' and 'es' keep the text a beginning of 'yes'.",
            {"Carry on from what is written.": [0]},
        ),
        Case(
            (["s", "s!"], "yes", "ye"),
            [0],
            "After 'ye', only 's' fits.",
            {"That token runs past the end.": [0, 1]},
        ),
    ],
    "option_shares": [
        Case(
            ([[0.3], [0.1]],),
            [0.75, 0.25],
            "0.3 and 0.1 are shares of their total, 0.4.",
            {"Scale them to add up to 1.": [0.3, 0.1]},
        ),
        Case(
            ([[0.6, 0.1], [0.2, 0.9]],),
            [0.25, 0.75],
            "The whole options have 0.6 × 0.1 = 0.06 and 0.2 × 0.9 = 0.18.",
            {
                "That is what Choice gives: it ignores how unlikely the later tokens were.": [
                    0.75,
                    0.25,
                ],
                "Multiply along an option; do not add.": [0.7 / 1.8, 1.1 / 1.8],
            },
        ),
        Case(([[0.2], [0.5, 0.4, 0.25]],), [0.8, 0.2], "Options can differ in length."),
    ],
}
