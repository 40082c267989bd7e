import re

import pytest
import torch

import decodelib as dl
from tests.helpers import EOS


def allowed(rule, generated=()):
    probs = dl.distribution(torch.zeros(50257), [rule], dl.History([13], generated))
    return set(probs.nonzero()[:, 0].tolist())


def test_a_pattern_that_explodes_only_in_use_fails_clearly_there(lm):
    with pytest.raises(ValueError, match="too complex"):
        dl.generate(lm, "Contact:", [dl.Regex(lm.tokenizer, r"(\w{1,50} ?){1,100}")], 20, seed=1)


def test_a_pattern_is_a_pure_rule(tokenizer):
    used, fresh = (dl.Regex(tokenizer, "[ab]{3}") for _ in range(2))
    a, b = 64, 65
    for generated in ([a], [a, b], [], [b], [a, b, a]):
        allowed(used, generated)
    assert allowed(used, [a, b]) == allowed(fresh, [a, b]) == {a, b}
    assert allowed(fresh, [b, b, b]) == {EOS}
    with pytest.raises(dl.NoTokenLeft):
        allowed(used, [13])


@pytest.mark.parametrize("letter", "wWsSdD")
def test_character_classes_mean_what_they_mean_in_python(tokenizer, letter):
    whole = {i: tokenizer.decode([i]) for i in range(EOS) if "\ufffd" not in tokenizer.decode([i])}
    expected = {i for i, text in whole.items() if re.fullmatch(rf"\{letter}+", text)}
    assert allowed(dl.Regex(tokenizer, rf"\{letter}+")) & whole.keys() == expected


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a", "invalid"),
        ("(?=a)b", "look-around"),
        (r"(a)\1", "backreferences"),
        ("a*+a", "possessive"),
        ("[[:alpha:]]", "invalid"),
        ("[a[b]", "unsupported"),
        (r"[^\s\S]", "no text can satisfy"),
        ("(a{1000}){1000}", "too complex"),
        ("a{4000000000}", "too complex"),
        (r"\w" * 201, "200"),
        ("a" * 20_001, "20,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_pattern_is_refused_when_the_rule_is_made(tokenizer, pattern, message):
    with pytest.raises(ValueError, match=message) as error:
        dl.Regex(tokenizer, pattern)
    assert len(str(error.value)) < 600
