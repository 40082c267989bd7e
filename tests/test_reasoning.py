"""Lesson 16's problems, attempts and measures."""

import re
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import decodelib as dl
from decodelib.show import accuracy_table
from tests.helpers import GREEDY, texts_in


def test_pass_at_k_is_the_share_of_the_picks_that_hold_a_right_attempt():
    assert dl.pass_at_k(10, 3, 1) == pytest.approx(0.3)
    assert dl.pass_at_k(10, 3, 5) == pytest.approx(11 / 12)
    for correct in range(7):
        for k in range(1, 7):
            picks = [min(pick) < correct for pick in combinations(range(6), k)]
            assert dl.pass_at_k(6, correct, k) == pytest.approx(np.mean(picks))
    assert dl.pass_at_k(5000, 1, 2500) == pytest.approx(0.5)


def test_a_vote_ignores_none_and_gives_a_tie_to_the_first():
    assert dl.vote([None, None, 0]) == 0 and dl.vote([2, 1, 1, 2]) == 2
    assert dl.vote(torch.tensor([1, 2, 2])) == 2
    assert dl.vote([]) is dl.vote([None]) is None


def test_each_problems_answer_follows_from_its_words():
    problems = dl.word_problems(300, seed=4)
    assert problems[:30] == dl.word_problems(30, seed=4) != dl.word_problems(30, seed=5)
    for problem in problems:
        steps = re.findall(r"(\w+) (\d+)", problem.question)
        totals = np.cumsum([-int(n) if verb == "loses" else int(n) for verb, n in steps])
        assert totals[-1] == problem.answer and totals.min() > 0


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("1 + 2 = 3. Answer: 3.", 3),
        ("Answer:-12 Answer: 5", -12),
        ("Answer: 3.5", None),
        ("Answer: 17 + 3 = 20", None),
        ("Answer: 1/2", None),
        ("Answer: 1 000", None),
        ("Answer: 12 eggs", 12),
        ("Answer: 1,200", None),
        ("Answer: " + "9" * 5000, None),
        ("3 + 4 = 7", None),
    ],
)
def test_the_final_answer_is_a_whole_number_or_nothing(text, answer):
    assert dl.final_answer(text) == answer


@given(st.text())
def test_a_verifier_only_reads_and_every_puzzle_can_be_solved(text):
    puzzle = dl.Puzzle(7, 21, 41)
    assert puzzle.verify(text) == (text.strip().lstrip("0") in ("28", "35"))
    assert [n for n in range(99) if puzzle.verify(f" {n}")] == [28, 35] and not puzzle.verify("4*7")
    assert all(any(p.verify(str(n)) for n in range(10, 100)) for p in dl.puzzles(20, len(text)))


def test_each_attempt_is_its_solo_run(tiny):
    prompts, heard = ["abc", "g", "fedcba"] * 3, []
    strategies = {"greedy": (GREEDY, 1), "warm": ([dl.TopK(4)], 9)}
    tried = dl.attempts(tiny, prompts, strategies, 6, "gg", 3, lambda _, share: heard.append(share))
    for name, (rules, count) in strategies.items():
        for prompt, row in zip(prompts, tried[name], strict=True):
            solo = [dl.generate(tiny, prompt, rules, 6, trace.seed, "gg").text for trace in row]
            assert [trace.text for trace in row] == solo and len(row) == count
    assert len({trace.text for trace in tried["warm"][0]}) > 1
    assert [t.text for t in tried["warm"][0]] != [t.text for t in tried["warm"][3]]
    assert heard == sorted(heard) and len(heard) == 4 and heard[-1] == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda lm: dl.pass_at_k(4, 1, 5), "k must"),
        (lambda lm: dl.pass_at_k(4, 5, 1), "correct must"),
        (lambda lm: dl.word_problems(0), "count"),
        (lambda lm: dl.attempts(lm, "a", {"x": ([], 1)}, 2), "list of prompts"),
        (lambda lm: dl.attempts(lm, ["a"], {"x": GREEDY}, 2), "rules, count"),
        (lambda lm: dl.attempts(lm, ["a"] * 2000, {"x": ([], 26)}, 2), "50,000"),
        (lambda lm: accuracy_table({"a": [1], "b": [1, 0]}, {}, "a"), "one length"),
    ],
)
def test_a_bad_request_is_named(tiny, call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call(tiny)


def test_the_table_pairs_its_differences():
    base = [0.1, 0.9] * 5
    scores = {"base": base, "up": [s + 0.05 for s in base], "mixed": base[::-1]}
    text = " ".join(texts_in(accuracy_table(scores, dict.fromkeys(scores, 7), "base").html))
    assert re.search(r"up 7 55 .* \(5 to 5\) better mixed .* cannot tell", text)
