import dataclasses
import itertools
import re

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import decodelib as dl
from tests.constrained import BYTES, END, can_write, random_texts
from tests.helpers import EOS, GREEDY

ATOMS = [
    *"abkK1 é_-.",
    *(r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\n", r"\.", r"\x41", "{", "}", "]"),
    *("[a-k]", "[^a]", "[^k]", r"[^\d]", r"[^\D]", r"[^\W\d]", r"[\s\d]", r"[^\sa-z]", "[]a]"),
]
ANCHORS = ["^", "$", r"\A", r"\Z", r"\b", r"\B"]
COUNTS = ["?", "*", "+", "*?", "+?", "??", "{2}", "{,2}", "{1,}", "{1,2}?", "{0}", "{,}"]
GROUPS = ["(", "(?:", "(?i:", "(?-i:", "(?s:", "(?a:", "(?u:", "(?m:"]
SOUP = [*r"ab12,  ()[]{}|*+?.^$\-&~#:<>=!Pix", *ATOMS, *ANCHORS, *COUNTS, *GROUPS, "(?x)", "{1, 2}"]
PLAIN_TEXTS = ["".join(t) for size in range(4) for t in itertools.product("abK1 é\n", repeat=size)]
ODD_CHARACTERS = "౩²\xa0\x1c\u212aſİ\u0345"


def patterns(leaves):
    trees = st.recursive(
        st.sampled_from(leaves),
        lambda inner: st.one_of(
            st.lists(inner, min_size=2, max_size=3).map("".join),
            st.lists(inner | st.just(""), min_size=2, max_size=3).map("|".join),
            st.builds("{}{})".format, st.sampled_from(GROUPS), inner),
            st.builds("(?:{}){}".format, inner, st.sampled_from(COUNTS)),
        ),
        max_leaves=6,
    )
    return st.builds(str.__add__, st.sampled_from(["", "", "(?i)", "(?s)", "(?a)", "(?m)"]), trees)


def allowed(rule, generated=()):
    probs = dl.distribution(torch.zeros(50257), [rule], dl.History([13], generated))
    return set(probs.nonzero()[:, 0].tolist())


def assert_writes_only_matches(rule):
    texts = random_texts(rule, 6, 14, favourites="aK1 \né౩".encode())
    texts += [text for text in ODD_CHARACTERS if can_write(rule, text)]
    assert [text for text in texts if not re.fullmatch(rule.pattern, text)] == []


@settings(max_examples=200)
@given(patterns(ATOMS))
def test_a_well_formed_pattern_writes_its_matches_and_nothing_else(pattern):
    rule = dl.Regex(BYTES, pattern)
    assert_writes_only_matches(rule)
    matches = [text for text in PLAIN_TEXTS if re.fullmatch(pattern, text)]
    some = matches[:: 1 + len(matches) // 12]
    assert [text for text in some if not can_write(rule, text)] == []


@settings(max_examples=500)
@given(
    patterns(ATOMS + ANCHORS * 3)
    | st.lists(st.sampled_from(SOUP), min_size=1, max_size=7).map("".join)
)
def test_any_pattern_writes_only_matches_or_is_refused_in_one_line(pattern):
    try:
        rule = dl.Regex(BYTES, pattern)
    except ValueError as error:
        assert str(error).startswith(f"The pattern '{pattern}' ") and len(str(error)) < 300
        assert "\n" not in str(error) and "too complex" not in str(error)
    else:
        assert_writes_only_matches(rule)


def test_gpt2_writes_a_phone_number_in_ordinary_digits(lm):
    trace = dl.generate(lm, "Call me on ", [dl.Regex(lm.tokenizer, r"\d{3}"), *GREEDY])
    assert re.fullmatch("[0-9]{3}", trace.text) and trace.stop_reason == "eos"


@pytest.mark.parametrize(
    ("pattern", "belongs"),
    [
        (r"\d", lambda c: c in "0123456789"),
        (r"[^\D]", lambda c: c in "0123456789"),
        (r"\s", lambda c: c in " \t\n\r\f\v"),
        (r"\w", lambda c: c.isalpha() or c in "0123456789_"),
        (r"[^\W\d_]", str.isalpha),
        (r"\D", lambda c: not c.isdecimal()),
        (r"[^\d]", lambda c: not c.isdecimal()),
        (r"\S", lambda c: not c.isspace()),
        (r"\W", lambda c: not c.isalnum() and c != "_"),
        (".", lambda c: c != "\n"),
    ],
)
def test_a_class_allows_exactly_its_characters(tokenizer, pattern, belongs):
    whole = {i: text for i in range(EOS) if "\ufffd" not in (text := tokenizer.decode([i]))}
    expected = {i for i, text in whole.items() if all(map(belongs, text))}
    assert allowed(dl.Regex(tokenizer, f"{pattern}+")) & whole.keys() == expected


@pytest.mark.parametrize(
    ("pattern", "written", "not_written"),
    [
        (r"\b\d{3}\b", ["123"], ["12", "౧౨౩"]),
        (r"\bcat\b, \b\w+\b", ["cat, naïve"], ["cat, "]),
        (r'{"n": \d+}', ['{"n": 12}'], ['{"n": }']),
        ("a{,3}", ["", "aaa"], ["aaaa"]),
        (r"a\{2, 4}|[{1, 2}]", ["a{2, 4}", " "], ["aa"]),
        (r"^yes$|\Ano\Z", ["yes", "no"], ["yes\n"]),
        ("(?m)^a$\n^b$", ["a\nb"], ["ab"]),
        ("(?P<word>a+?)b??", ["aa", "ab"], ["b"]),
        ("(?i)ask", ["ask", "ASK"], ["aſk", "as\u212a"]),
        ("(?i)[^k]", ["a", "A"], ["k", "K", "\u212a"]),
        ("(?i:é)é", ["Éé"], ["ÉÉ"]),
        ("(?s).", ["\n"], [""]),
        (r"(?a)\w\W", ["aé"], ["éa"]),
        ("(?x) a b  # a comment", ["ab"], [" a b"]),
        ("[a[b]/", ["[/", "b/"], ["]/"]),
        ("[౦-౯]", ["౩"], ["3"]),
        (r"\D", ["a"], ["౩"]),
        (r"\w", ["é", "中"], ["౩", "²"]),
        (r"\w" * 200, ["a" * 200], ["a"]),
        ("^$", [""], ["\n"]),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_python_syntax_means_what_it_does_in_python(pattern, written, not_written):
    rule = dl.Regex(BYTES, pattern)
    assert [text for text in written + not_written if can_write(rule, text)] == written


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a", "invalid"),
        ("(?=a)b", "at (?=: no look-around"),
        ("a(?<!b)", "at (?<!: no look-around"),
        (r"(\d)\1", r"at \1: no backreferences"),
        (r"\\2[\3](?P<x>a)(?P=x)", "at (?P=x): no backreferences"),
        ("a*+a", "at *+: no possessive"),
        ("(?>a)", "at (?>: no atomic"),
        ("(a)?(?(1)b)", "at (?(1): no conditions"),
        (r" \d{2, 4}", "Write {2,4} with no space"),
        ("a{ 2 }", "Write {2} with no space"),
        (r"\b.+", r"unsupported at \b"),
        ("(^a)+", "unsupported at ^"),
        (r"a$\n?b", "unsupported at $"),
        ("[[:alpha:]]", "invalid"),
        (r"[^\s\S]", "no text can satisfy"),
        (r"\ud800", "no text can satisfy"),
        ("(a{1000}){1000}", "too complex"),
        ("a{4000000000}", "too complex"),
        ("(" * 900 + "a" + ")" * 900, "too complex"),
        (r"\w" * 201, "200"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_pattern_is_refused_in_one_line_that_shows_it(tokenizer, pattern, message):
    with pytest.raises(ValueError, match=re.escape(message)) as error:
        dl.Regex(tokenizer, pattern)
    shown = str(error.value)
    assert pattern[:100] in shown and len(shown) < 300
    assert not re.search(r"\n|\\x|\\U", shown)


def test_a_pattern_that_explodes_only_in_use_fails_clearly_there(tokenizer):
    rule = dl.Regex(tokenizer, r"(\w{1,50} ?){1,100}")
    with pytest.raises(ValueError, match=r"\{1,100}' is too complex"):
        for count in range(1, 20):
            allowed(rule, tokenizer.encode("information") * count)


def test_the_arguments_are_checked(lm):
    with pytest.raises(TypeError, match=r"Regex\(lm.tokenizer"):
        dl.Regex(lm, "a")
    with pytest.raises(TypeError, match="must be a string"):
        dl.Regex(lm.tokenizer, 7)
    with pytest.raises(ValueError, match="20,000"):
        dl.Regex(lm.tokenizer, "a" * 20_001)


def test_a_pattern_is_a_pure_rule(tokenizer):
    used, fresh = (dl.Regex(tokenizer, "[ab]{3}") for _ in range(2))
    a, b = 64, 65
    for generated in ([a], [a, b], [], [b], [a, b, a]):
        allowed(used, generated)
    assert allowed(used, [a, b]) == allowed(fresh, [a, b]) == {a, b}
    assert allowed(fresh, [b, b, b]) == {EOS}
    with pytest.raises(dl.NoTokenLeft):
        allowed(used, [13])
    assert allowed(dataclasses.replace(used, pattern="a")) == {a}


def test_a_complete_text_ends_with_the_probability_of_all_that_cannot_go_on():
    probs = torch.zeros(END + 1)
    probs[[ord("7"), ord(","), ord(" "), END]] = torch.tensor([0.3, 0.4, 0.29, 0.01])
    rule = dl.Regex(BYTES, r"\d+")
    complete = dl.distribution(probs.log(), [rule], dl.History([0], b"1", (END,)))
    assert complete[[ord("7"), END]].tolist() == pytest.approx([0.3, 0.7])
    assert dl.distribution(probs.log(), [rule], dl.History([0], [], (END,)))[ord("7")] == 1


def test_gpt2_ends_a_number_where_it_wants_something_else(lm):
    rules = [dl.Regex(lm.tokenizer, r" \d+"), *GREEDY]
    trace = dl.generate(lm, "The Second World War ended in", rules, 10)
    assert (trace.text, trace.stop_reason) == (" 1945", "eos")
