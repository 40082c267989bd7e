"""A check must reject every mutant of the solution that behaves differently."""

import tomllib

import pytest

from decodelib.teach.checking import course_cases
from decodelib.teach.exercises import all_exercises
from decodelib.teach.judging import failure
from tests.helpers import ROOT
from tests.mutants import defined, mutants

HARMLESS = tomllib.loads((ROOT / "tests" / "harmless_mutants.toml").read_text("utf-8"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", all_exercises())
def test_only_the_mutants_that_are_right_answers_survive(name):
    paper, made_up, _ = course_cases(name).values()
    cases, tried = [*paper, *made_up], mutants(name)
    cases.sort(key=lambda case: case.within is not None)  # those that sample take the longest
    survivors = [
        line
        for line, code in tried
        if not any(failure(defined(name, code), name, case) for case in cases)
    ]
    assert sorted(survivors) == sorted(HARMLESS.get(name, [])) and len(survivors) < len(tried) / 2
