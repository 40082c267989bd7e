"""The primer on tensors."""

from math import inf

from torch import tensor

from decodelib.teach.case import Args, Case, Exercise
from decodelib.teach.dice import Dice

SQUARE = tensor([[1.0, 3.0], [2.0, 6.0]])


def two_tables(d: Dice) -> Args:
    width = d.count(1, 6)
    return d.tensor(d.count(1, 6), width), d.tensor(d.count(1, 6), width)


def rows_and_ids(d: Dice) -> Args:
    rows, vocab_size = d.count(1, 9), d.count(1, 9)
    return d.probs(rows, vocab_size), tensor(d.ids(rows, vocab_size))


EXERCISES = {
    "last_position": Exercise(
        [
            Case(
                (SQUARE[None],),
                tensor([[2.0, 6.0]]),
                "There is one text, and its last position has the scores 2 and 6.",
                {
                    "That is the last score of each position: the wrong axis.": [[3.0, 6.0]],
                    "A slice keeps its axis. An index removes it.": [[[2.0, 6.0]]],
                },
            )
        ],
        lambda d: (d.tensor(d.count(1, 4), d.count(1, 5), d.count(1, 6)),),
    ),
    "row_shares": Exercise(
        [
            Case(
                (SQUARE,),
                tensor([[0.25, 0.75], [0.25, 0.75]]),
                "The rows add up to 4 and 8.",
                {
                    "The sums went to the columns: keepdim=True.": [[0.25, 0.375], [0.5, 0.75]],
                    "Those are shares of each column.": [[1 / 3, 1 / 3], [2 / 3, 2 / 3]],
                    "Those are shares of the whole table.": [[1 / 12, 0.25], [1 / 6, 0.5]],
                },
            )
        ],
        lambda d: (d.tensor(d.count(1, 6), d.count(1, 6)) + 4,),
    ),
    "hide_future": Exercise(
        [
            Case(
                (SQUARE,),
                tensor([[1.0, -inf], [2.0, 6.0]]),
                "Only in row 0, column 1, is the column's number the greater.",
                {
                    "Rows and columns are the wrong way round.": [[1.0, 3.0], [-inf, 6.0]],
                    "The diagonal stays.": [[-inf, -inf], [2.0, -inf]],
                },
            )
        ],
        lambda d: (d.tensor(*[d.count(1)] * 2),),
    ),
    "pair_scores": Exercise(
        [
            Case(
                (tensor([[1.0, 0.0], [1.0, 1.0]]), SQUARE),
                tensor([[1.0, 2.0], [4.0, 8.0]]),
                "The query (1, 1) with the key (1, 3) gives 4, in row 1 and column 0.",
                {
                    "The keys are rows: transpose them.": [[1.0, 3.0], [3.0, 9.0]],
                    "* multiplies entry by entry. Use @.": [[1.0, 0.0], [2.0, 6.0]],
                },
            )
        ],
        two_tables,
    ),
    "chosen_probs": Exercise(
        [
            Case(
                (tensor([[0.1, 0.9], [0.3, 0.7]]), tensor([1, 0])),
                tensor([0.9, 0.3]),
                "Entry 1 of row 0, and entry 0 of row 1.",
                {
                    "Now take the extra axis away.": [[0.9], [0.3]],
                    "That takes both entries from every row.": [[0.9, 0.1], [0.7, 0.3]],
                },
            )
        ],
        rows_and_ids,
    ),
}
