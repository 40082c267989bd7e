import pytest
import torch

from decodelib.teach.checking import all_exercises, check
from tests.answers import ANSWERS

EXERCISES = all_exercises()


def named(name, function):
    def answer(*args):
        return function(*args)

    answer.__name__ = name
    return answer


def verdict(name, function, capsys):
    check(named(name, function))
    return capsys.readouterr().out


def not_attempted(*_):
    raise NotImplementedError


@pytest.mark.parametrize("name", EXERCISES)
def test_another_right_answer_passes_and_each_usual_mistake_is_named(name, capsys):
    right, *wrong = ANSWERS[name]
    assert verdict(name, right, capsys).startswith("✓")
    advice = [advice for case in EXERCISES[name] for advice in case.mistakes]
    for function, expected in zip(wrong, advice, strict=True):
        message = verdict(name, function, capsys)
        assert message.startswith("✕") and expected in message
        assert "yours:" in message and "expected:" in message


@pytest.mark.parametrize("name", EXERCISES)
def test_an_untouched_or_broken_answer_never_raises_unless_it_is_graded(name, capsys):
    assert "not attempted" in verdict(name, not_attempted, capsys)
    assert "return missing" in verdict(name, lambda *_: None, capsys)
    assert "raised ZeroDivisionError" in verdict(name, lambda *_: 1 / 0, capsys)
    assert verdict(name, lambda *args: args[0], capsys).startswith("✕")
    with pytest.raises(AssertionError, match="not attempted"):
        check(named(name, not_attempted), graded=True)


def test_an_answer_that_edits_its_argument_is_told_and_spoils_nothing(capsys):
    assert "changed its argument" in verdict("mask_afterwards", lambda w: w.tril_(), capsys)
    assert verdict("mask_afterwards", ANSWERS["mask_afterwards"][0], capsys).startswith("✓")


def test_a_crash_shows_the_students_own_line_and_a_call_that_can_be_pasted(capsys):
    def retemper(probs, T):
        logits = probs.log() / T
        return logits.softmax(dim=3)

    check(retemper)
    call, raised, where, _ = capsys.readouterr().out.splitlines()
    assert "IndexError" in raised and where.endswith(": return logits.softmax(dim=3)")
    probs, T = eval(call.removeprefix("✕ retemper"), {"torch": torch})
    assert (probs.tolist(), T) == ([0.75, 0.25], 0.5)

    def merge(ids):
        return ids

    check(merge)
    assert "Keep the def line" in capsys.readouterr().out
