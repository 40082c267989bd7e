"""Lesson 06."""

from decodelib.teach.checking import Case

EXERCISES = {
    "positions_computed": [
        Case(
            (3, 1, True),
            3,
            "One pass over the prompt gives the first new token.",
            {"The final token is chosen but never read.": 4},
        ),
        Case((3, 2, True), 4, "The prompt once, then one position for each further token."),
        Case(
            (3, 2, False),
            7,
            "Two passes, of 3 positions and then 4.",
            {
                "The first pass reads just the prompt, with no new token yet.": 9,
                "The text is one token longer at each pass.": 6,
            },
        ),
        Case((10, 100, False), 5950, "A hundred passes, of 10, 11, ..., 109 positions."),
    ],
    "chunk_mask": [
        Case(
            (1, 2),
            [[True, True, False], [True, True, True]],
            "Two rows for the new tokens, at positions 1 and 2, and three columns.",
            {
                "The triangle starts at the top left, but row 0 is position `cached`.": [
                    [True, False, False],
                    [True, True, False],
                ],
                "The new tokens must not see later new tokens.": [[True] * 3, [True] * 3],
            },
        ),
        Case((0, 2), [[True, False], [True, True]], "With no cache it is the usual mask."),
        Case((3, 1), [[True] * 4], "A single new token sees everything."),
    ],
}
