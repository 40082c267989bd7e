"""Lesson 12."""

from decodelib.teach.case import Args, Case, Exercise
from decodelib.teach.dice import Dice
from decodelib.teach.toys import toy_model

HI = "<|im_start|>user\nHi<|im_end|>\n"
OPEN = "<|im_start|>assistant\n"

LABELS = toy_model(
    [[0.1, 0.1, 0.1, 0.1, 0.6]] * 2
    + [[0.1, 0.1, 0.1, 0.6, 0.1], [0.6, 0.2, 0.1, 0.05, 0.05], [0.2] * 5],
    ["a", "b", ":", " ", "\n"],
)


def conversation(d: Dice) -> Args:
    roles = ["system"] * d.randrange(2) + ["user", "assistant"] * d.count(0, 4) + ["user"]
    return ([{"role": role, "content": d.text(d.count(0, 9), "ab \n")} for role in roles],)


def long_chat(d: Dice) -> Args:
    lengths = [d.randint(1, 9) for _ in range(d.count(1, 12))]
    return lengths, d.randint(lengths[0], sum(lengths) + 2)


def few_shots(d: Dice) -> Args:
    labels = d.sample(["a", "b", "c", "d", "da"], d.count(2, 3))
    examples = [(d.text(d.randint(1, 3)), d.choice(labels)) for _ in range(d.count(0, 4))]
    return d.model(), examples, d.text(d.randint(1, 3)), labels


EXERCISES = {
    "chatml": Exercise(
        [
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
        conversation,
        traps="Every turn is written out, the assistant's too, with its content just as it is.",
    ),
    "turns_to_keep": Exercise(
        [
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
        long_chat,
        traps="Keep as many of the latest turns as fit, which may be none.",
    ),
    "label_shares": Exercise(
        [
            Case(
                (LABELS, [("a", "b")], "b", ["a", "b"]),
                [0.75, 0.25],
                "After the colon this toy gives a space 0.6, and then a 0.6 and b 0.2.",
                {
                    "Scale them to add up to 1.": [0.36, 0.12],
                    "Each label comes after a space.": [0.5, 0.5],
                },
            ),
        ],
        few_shots,
        traps="Check the prompt's every colon, space and newline against the task.",
    ),
}
