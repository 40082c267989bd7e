"""Lesson 08."""

from decodelib.teach.checking import Case

EXERCISES = {
    "stop_chances": [
        Case(
            ([0.5, 0.5],),
            [0.5, 0.25],
            "To end at the second step: miss (0.5), then hit (0.5).",
            {
                "The text may already have ended at an earlier step.": [0.5, 0.5],
                "That is the chance of having ended by then, not at exactly that step.": [
                    0.5,
                    0.75,
                ],
            },
        ),
        Case(
            ([0.1, 0.5, 1.0],),
            [0.1, 0.45, 0.45],
            "To end at the third step: miss (0.9), miss (0.5), then hit (1).",
            {"It must miss EOS at all the earlier steps, not just the last.": [0.1, 0.45, 0.5]},
        ),
    ],
    "held_back": [
        Case(
            ("to be", "end"),
            "e",
            "The final 'e' could be the start of 'end'.",
            {"Return the part to hold, not the part to show.": "to b"},
        ),
        Case(("hello", "end"), "", "No ending of 'hello' is a beginning of 'end'."),
        Case(("the en.", "end"), "", "Only the very end of the text can still grow."),
        Case(
            ("xaa", "aab"),
            "aa",
            "Both 'a' and 'aa' could grow into 'aab'.",
            {"Hold the longest such ending, not the shortest.": "a"},
        ),
    ],
}
