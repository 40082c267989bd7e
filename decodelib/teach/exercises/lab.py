"""Lesson 13."""

from decodelib.teach.checking import Case

EXERCISES = {
    "ends_in_loop": [
        Case(([1, 2, 1, 2, 1, 2],), True, "The loop may fill the whole list."),
        Case(
            ([1, 2, 1, 2],),
            False,
            "The phrase 1, 2 comes only twice.",
            {"Twice is not enough.": True},
        ),
        Case(
            ([1, 7, 7, 7],),
            False,
            "The phrase 7 is too short, and 7, 7 does not come three times.",
            {"The phrase must have at least two tokens.": True},
        ),
        Case(
            ([1, 2, 1, 2, 1, 2, 3],),
            False,
            "The 3 at the end breaks the loop.",
            {"Only a loop at the very end counts.": True},
        ),
        Case(
            ([9, 1, 2, 3, 1, 2, 3, 1, 2, 3],),
            True,
            "The phrase 1, 2, 3 comes three times.",
            {"Try longer phrases too.": False},
        ),
    ],
    "pooled_perplexity": [
        Case(
            ([[0.5, 0.125]],),
            4.0,
            "The losses are ln 2 and ln 8, whose mean is ln 4.",
            {
                "That is the loss. Perplexity is its exponential.": 1.3863,
                "Average the logs, not the probabilities.": 3.2,
                "A loss is minus the log.": 0.25,
            },
        ),
        Case(
            ([[0.5, 0.5], [0.0625]],),
            4.0,
            "The three losses are ln 2, ln 2 and ln 16, whose mean is ln 4.",
            {
                "Pool the tokens; do not average the texts' perplexities.": 9.0,
                "A longer text has more tokens, so it must count for more.": 32**0.5,
            },
        ),
    ],
}
