"""Checks an exercise: on paper, then on made-up cases, and in a project on GPT-2 as well."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from decodelib.teach.case import Case, Exercise
from decodelib.teach.dice import Dice
from decodelib.teach.exercises import all_exercises
from decodelib.teach.judging import Answer, failure, fresh, outcome
from decodelib.teach.solutions import reference

MADE_UP = "This case is made up, to try what the ones on paper do not."
PASSED: dict[str, Answer] = {}  # by name, the function that passed its latest check


def check(
    answer: Answer, graded: bool = False, *, cases: Sequence[Case] | str | None = None
) -> None:
    """Say whether an exercise is solved. Only homework, with `graded`, raises if it is not.

    `cases` are your own, or the name of one of the course's exercises: by default, the function's.
    """
    if not callable(answer) or not isinstance(graded, bool):
        raise TypeError("Write check(function), or with the keyword: check(function, cases=[...]).")
    name = cases if isinstance(cases, str) else getattr(answer, "__name__", "your function")
    groups = course_cases(name) if cases is None or isinstance(cases, str) else own_cases(cases)
    PASSED.pop(name, None)
    with warnings.catch_warnings(record=True) as heard:  # nbgrader would count one as a failure
        problem, passed = first_failure(answer, name, groups)
    if problem and graded:
        raise AssertionError(problem)
    print(problem or f"✓ {name} passes {passed}.")
    if heard:
        print(f"  Python also warned, which costs nothing: {heard[0].message}")
    if not problem:
        PASSED[name] = answer


def solved(answer: Answer) -> bool:
    """Whether this function has passed its check. If not, say what the cell is waiting for."""
    if answer not in PASSED.values():
        print(f"○ This cell runs your {getattr(answer, '__name__', 'answer')} once it has passed.")
    return answer in PASSED.values()


def first_failure(
    answer: Answer, name: str, groups: dict[str, Iterable[Case]]
) -> tuple[str | None, str]:
    """The first thing wrong, and a count of the cases that were passed before it."""
    passed = []
    for about, cases in groups.items():
        count = 0
        for case in cases:
            if problem := failure(answer, name, case):
                return problem, ""
            count += 1
        if count:
            passed.append(about.format(count, "" if count == 1 else "s"))
    return None, " and ".join(filter(None, [", ".join(passed[:-1]), passed[-1]]))


def own_cases(cases: Iterable[Case]) -> dict[str, Iterable[Case]]:
    listed = list(cases) if isinstance(cases, Iterable) else []
    if not listed or not all(isinstance(case, Case) for case in listed):
        raise TypeError("cases must be a list of one or more Case(args, expected, about).")
    return {"{} case{}": listed}


def course_cases(name: str) -> dict[str, Iterable[Case]]:
    """Each group is worked out only once the answer has got that far."""
    exercise = all_exercises().get(name)
    if exercise is None:
        raise ValueError(
            f"The course has no exercise called {name}. Keep the name that the def line was "
            "given, or for an exercise of your own pass cases=[Case(args, expected, about)]."
        )

    def watched(cases: Iterable[Case]) -> Iterator[Case]:
        return (replace(case, watch=case.watch or exercise.watch) for case in cases)

    def real() -> Iterator[Case]:
        yield from watched(exercise.real())

    return {
        "{} case{} on paper": watched(exercise.paper),
        "{} made-up one{}": made_up_cases(name, exercise),
        "{} on GPT-2": real(),
    }


def made_up_cases(name: str, exercise: Exercise) -> Iterator[Case]:
    dice, solution = Dice(f"{name} 0"), reference(name)
    for round_ in range(exercise.rounds):
        dice.size = 1 + 80 * round_**2 // exercise.rounds**2
        args = exercise.made_up(dice)
        expected = outcome(solution, fresh(args), exercise.watch)
        yield Case(args, expected, f"{MADE_UP} {exercise.traps}", watch=exercise.watch)
