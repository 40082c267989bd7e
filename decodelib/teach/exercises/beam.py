"""Lesson 07."""

from decodelib.teach.checking import Case

TRAP = [[0.0, 0.6, 0.4], [0.4, 0.3, 0.3], [0.9, 0.1, 0.0]]

EXERCISES = {
    "likeliest_path": [
        Case(
            (TRAP, 0, 1),
            [1],
            "From token 0, token 1 has 0.6 and token 2 has 0.4. Return a list.",
            {"Leave the start token out.": [0, 1]},
        ),
        Case(
            (TRAP, 0, 2),
            [2, 0],
            "The path 0, 2, 0 has 0.4 × 0.9 = 0.36.",
            {"That is greedy: 0.6 × 0.4 loses to 0.4 × 0.9.": [1, 0]},
        ),
        Case(
            ([[0.0, 0.75, 0.25], [0.4, 0.3, 0.3], [1.0, 0.0, 0.0]], 0, 2),
            [1, 0],
            "The path 0, 1, 0 has 0.75 × 0.4 = 0.3, and 0, 2, 0 has 0.25.",
            {"Probabilities multiply along a path. Only their logs add.": [2, 0]},
        ),
        Case((TRAP, 1, 3), [2, 0, 1], "The path 1, 2, 0, 1 has 0.3 × 0.9 × 0.6 = 0.162."),
    ],
    "break_even": [
        Case(
            ((-2.0, 1), (-4.0, 4)),
            0.5,
            "Check by putting it back: -2 / 1**α must equal -4 / 4**α.",
            {"The ratio is upside down.": 2.0, "One of the two ratios is upside down.": -0.5},
        ),
        Case(((-3.0, 2), (-27.0, 6)), 2.0, "α is an exponent, so solving for it takes logs."),
    ],
}
