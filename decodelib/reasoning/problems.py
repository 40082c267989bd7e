"""Problems made from a seed, whose answers a program can check. No model's text is ever run."""

import random
import re
from dataclasses import dataclass
from itertools import product

from decodelib.limits import MAX_PROMPTS, check_count

# Their numbers are larger than the problems', or a small model would copy them.
WORKED_EXAMPLES = """\
Q: Ann has 20 cups, breaks 10, then gets 30 more. How many now?
A: 20 - 10 = 10. 10 + 30 = 40. Answer: 40
Q: Jo has 14 hats, wins 3 more, then loses 8. How many now?
A: 14 + 3 = 17. 17 - 8 = 9. Answer: 9
"""
STORIES = {
    "+ -": "gets {} more, then loses {}",
    "- +": "loses {}, then gets {} more",
    "+ +": "buys {} more, then finds {} more",
}
NAMES = ["Mia", "Leo", "Sam", "Eva", "Ben"]
THINGS = ["pens", "cards", "eggs", "coins", "shells"]


@dataclass(frozen=True)
class WordProblem:
    question: str
    answer: int
    kind: str  # the signs of its two steps


def word_problems(count: int, seed: int = 0) -> list[WordProblem]:
    """Two steps each, of three kinds in turn. A larger count begins with the same problems."""
    check_count("count", count, 1, MAX_PROMPTS)
    rng, problems = random.Random(seed), []
    for number in range(count):
        kind = list(STORIES)[number % len(STORIES)]
        start = rng.randint(3, 9)
        amounts = [
            rng.randint(2, 5) if s == "+" else -rng.randint(1, start - 1) for s in kind.split()
        ]
        story = STORIES[kind].format(*map(abs, amounts))
        question = f"{rng.choice(NAMES)} has {start} {rng.choice(THINGS)}, {story}. How many now?"
        problems.append(WordProblem(question, start + sum(amounts), kind))
    return problems


def worked_prompt(question: str) -> str:
    """The question, after two examples that show their working."""
    return f"{WORKED_EXAMPLES}Q: {question}\nA:"


def final_answer(text: str) -> int | None:
    """The whole number after "Answer:", unless it is only the start of a sum or a longer number."""
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, such as trace.text, not a {type(text).__name__}.")
    found = re.search(r"Answer: *(-?\d{1,18})(?![.,e ]?\d| *[-+*/x×^=] *\d)", text, re.ASCII)
    return int(found[1]) if found else None


@dataclass(frozen=True)
class Puzzle:
    """It holds no answer, and may have several. Checking one is easier than finding one."""

    divisor: int
    low: int
    high: int

    @property
    def prompt(self) -> str:
        example = "Q: Name a multiple of 2 between 80 and 99.\nA: 86\n"
        asked = f"Q: Name a multiple of {self.divisor} between {self.low} and {self.high}.\n"
        return f"{example}{asked}A: "

    def verify(self, text: str) -> bool:
        if not re.fullmatch(r"\d{1,9}", text.strip(), re.ASCII):
            return False
        return self.low < int(text) < self.high and int(text) % self.divisor == 0


def puzzles(count: int, seed: int = 0) -> list[Puzzle]:
    """No two are alike, and every answer has two digits."""
    choices = product(range(3, 13), range(10, 80, 10), (20, 30))
    every = [Puzzle(divisor, low, low + width) for divisor, low, width in choices]
    check_count("count", count, 1, len(every))
    random.Random(seed).shuffle(every)
    return every[:count]
