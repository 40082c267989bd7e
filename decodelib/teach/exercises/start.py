"""Lesson 00."""

from decodelib.teach.checking import Case

EXERCISES = {
    "merge": [
        Case(
            ([1, 2], (1, 2), 9),
            [9],
            "The two neighbours become one id.",
            {"The pair's second id is used up too: skip it.": [9, 2]},
        ),
        Case(
            ([1, 2, 3], (1, 2), 9),
            [9, 3],
            "Ids outside a pair are copied as they are.",
            {"The last id was dropped.": [9]},
        ),
        Case(([2, 1], (1, 2), 9), [2, 1], "The order within the pair matters."),
        Case(
            ([1, 2, 1, 2], (1, 2), 9),
            [9, 9],
            "The pair occurs twice.",
            {"Merge every occurrence.": [9, 1, 2]},
        ),
        Case(([1, 1, 1], (1, 1), 9), [9, 1], "From the left, each id joins one pair at most."),
    ],
    "next_word_probs": [
        Case(
            (["a", "b", "a", "c"], ["a"]),
            {"b": 0.5, "c": 0.5},
            "'a' is followed once by 'b' and once by 'c'.",
            {"Those are counts: divide by their total.": {"b": 1, "c": 1}},
        ),
        Case(
            (["a", "b", "a"], ["a"]),
            {"b": 1.0},
            "The context also occurs at the very end, where nothing follows it.",
            {"The final 'a' has no follower, so it should not count.": {"b": 0.5}},
        ),
        Case(
            (["a", "b", "c", "x", "b", "d"], ["a", "b"]),
            {"c": 1.0},
            "Only 'c' follows the whole context, 'a' then 'b'.",
            {"Match the whole context, not just its last word.": {"c": 0.5, "d": 0.5}},
        ),
        Case((["a", "b"], ["z"]), {}, "This context never occurs."),
    ],
}
