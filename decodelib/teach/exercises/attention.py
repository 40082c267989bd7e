"""Lesson 01."""

from torch import full, tensor

from decodelib.teach.case import Case, Exercise
from decodelib.teach.toys import tiny_gpt2

EXERCISES = {
    "window_mask": Exercise(
        [
            Case(
                (2, 2),
                tensor([[True, False], [True, True]]),
                "True means that the row may look at the column.",
                {
                    "Rows are queries: the past is to the left.": [[True, True], [False, True]],
                    "A position sees itself too.": [[False, False], [True, False]],
                    "The future must stay hidden.": [[True, True], [True, True]],
                },
            ),
            Case(
                (2, 1),
                tensor([[True, False], [False, True]]),
                "With a window of 1, each position sees only itself.",
                {"One too wide: the position itself counts.": [[True, False], [True, True]]},
            ),
            Case(
                (3, 2),
                tensor([[True, False, False], [True, True, False], [False, True, True]]),
                "The last row sees positions 1 and 2, and no longer 0.",
            ),
        ],
        lambda d: (d.count(1), d.count(1)),
    ),
    "mask_afterwards": Exercise(
        [
            Case(
                (tensor([[0.5, 0.5], [0.2, 0.8]]),),
                tensor([[1.0, 0.0], [0.2, 0.8]]),
                "Row 0 keeps only its own weight, and row 1 has nothing to lose.",
                {
                    "Each row must add up to 1 again.": [[0.5, 0.0], [0.2, 0.8]],
                    "These are weights already: do not softmax them.": [
                        [1.0, 0.0],
                        [0.3543, 0.6457],
                    ],
                    "Divide each row by its own sum: keepdim=True.": [[1.0, 0.0], [0.4, 0.8]],
                },
            ),
            Case(
                (tensor([[0.2, 0.3, 0.5], [0.1, 0.3, 0.6], [0.5, 0.25, 0.25]]),),
                tensor([[1.0, 0.0, 0.0], [0.25, 0.75, 0.0], [0.5, 0.25, 0.25]]),
                "The weights that remain keep their ratios.",
            ),
        ],
        lambda d: (d.probs(*[d.count(1)] * 2),),
    ),
    "looking_back": Exercise(
        [
            Case(
                (tiny_gpt2(spread=0), [0, 1, 2]),
                full((2, 2), 5 / 12),
                "This toy spreads each row evenly: the previous token gets 1/2, then 1/3.",
                {
                    "Row 0 has no previous token: leave it out of the mean.": full((2, 2), 5 / 18),
                    "That is the weight on the token itself.": full((2, 2), 11 / 18),
                    "That is the next token, which the mask hides.": full((2, 2), 0.0),
                },
            ),
        ],
        lambda d: (d.model(), d.ids(d.count(2, 20))),
    ),
}
