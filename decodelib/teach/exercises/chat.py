"""Lesson 12."""

from decodelib.teach.checking import Case

HI = "<|im_start|>user\nHi<|im_end|>\n"
OPEN = "<|im_start|>assistant\n"

EXERCISES = {
    "chatml": [
        Case(
            ([{"role": "user", "content": "Hi"}],),
            HI + OPEN,
            "Compare the two strings mark by mark, the newlines too.",
            {
                "Open the assistant's turn at the end, or the model may write the user's.": HI,
                "The role is followed by a newline, in the open turn too.": HI + OPEN[:-1],
            },
        ),
        Case(
            ([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}],),
            "<|im_start|>system\nBe brief.<|im_end|>\n" + HI + OPEN,
            "Every turn is wrapped alike, and only the last is followed by an open one.",
        ),
    ],
    "turns_to_keep": [
        Case(
            ([2, 3, 3], 8),
            [0, 1, 2],
            "2 + 3 + 3 = 8, so every turn fits.",
            {
                "A total of exactly the budget fits.": [0, 2],
                "The right turns: now put them in order.": [0, 2, 1],
            },
        ),
        Case(
            ([2, 3, 3], 6),
            [0, 2],
            "The system prompt takes 2 of the 6, which leaves room for the last turn only.",
            {
                "The system prompt always stays.": [1, 2],
                "Keep the latest turns, not the earliest.": [0, 1],
                "The system prompt uses up some of the budget.": [0, 1, 2],
            },
        ),
        Case(
            ([1, 1, 9, 2], 5),
            [0, 3],
            "The turn of 9 does not fit, so nothing between it and the system prompt stays.",
            {"The run must be unbroken.": [0, 1, 3]},
        ),
    ],
}
