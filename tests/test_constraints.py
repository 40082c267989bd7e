import json
import math
import re

import jsonschema
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import decodelib as dl
from decodelib.model.gpt2 import Config, untrained
from tests.helpers import EOS, GREEDY

PATTERN = r" [A-Z]\w{2,8}, \d{2}(\.\d)? (°C|°F)\W"
SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 8},
        "age": {"type": "integer", "minimum": 0, "maximum": 120},
    },
    "required": ["name", "age"],
    "additionalProperties": False,
}
OPTIONS = [" yes", " yes, of course", " no 🙂", "<|endoftext|>"]
KINDS = {
    "regex": (dl.Regex, PATTERN, lambda text: re.fullmatch(PATTERN, text)),
    "schema": (
        dl.JsonSchema,
        SCHEMA,
        lambda text: jsonschema.Draft202012Validator(SCHEMA).is_valid(json.loads(text)),
    ),
    "choice": (dl.Choice, OPTIONS, lambda text: text in OPTIONS),
}


@pytest.fixture(scope="module")
def babbler(tokenizer):
    """GPT-2's vocabulary with no idea of language, so that it tries every odd token."""
    return dl.LanguageModel("babbler", untrained(Config(1, 1, 8)), tokenizer, 1024, EOS)


def allowed(rule, generated=()):
    probs = dl.distribution(torch.zeros(50257), [rule], dl.History([13], generated))
    return set(probs.nonzero()[:, 0].tolist())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("model", ["fast_lm", "babbler"])
def test_200_samples_are_valid_or_say_that_they_were_cut_short(request, model, kind):
    lm, (make, spec, is_valid) = request.getfixturevalue(model), KINDS[kind]
    traces = dl.generate_batch(
        lm, ["Result:"] * 200, [make(lm.tokenizer, spec)], 40, 0, keep_logits=False
    )
    finished = [trace for trace in traces if trace.stop_reason == "eos"]
    assert len(finished) >= 190 and all(is_valid(trace.text) for trace in finished)
    assert all(
        t.stop_reason == "length" and len(t.tokens) == 40 for t in traces if t not in finished
    )


@pytest.mark.parametrize("kind", KINDS)
def test_constraints_hold_in_beam_search_and_speculation(lm, draft, kind):
    make, spec, is_valid = KINDS[kind]
    rule = make(lm.tokenizer, spec)
    results = dl.beam_search(lm, "Result:", [rule], 3, 40).hypotheses
    results += [
        dl.speculate(lm, source, "Result: yes. Result:", [rule], 3, 40, seed=0)
        for source in (draft, dl.PromptLookup())
    ]
    assert all(result.stop_reason == "eos" and is_valid(result.text) for result in results)
    assert dl.generate(lm, "Result:", [rule], 1).stop_reason == "length"


@given(st.sampled_from(["dog", "New York", "naïve"]), st.sampled_from(["", " "]), st.data())
def test_a_bad_word_cannot_be_finished_in_any_spelling(tokenizer, word, space, data):
    rule, rest, written = (
        dl.BadWords(tokenizer, ["dog", " New York", "naïve"]),
        (space + word).encode(),
        [],
    )
    while rest:
        fitting = [rest[:n] for n in range(1, len(rest) + 1) if rest[:n] in tokenizer.ids_by_piece]
        piece = data.draw(st.sampled_from(fitting))
        written, rest = written + tokenizer.ids_by_piece[piece], rest[len(piece) :]
    assert written[-1] not in allowed(rule, written[:-1])


def test_bad_words_leave_other_words_alone(tokenizer):
    free = allowed(dl.BadWords(tokenizer, ["dog", "New York"]))
    assert {tokenizer.encode(word)[0] for word in (" dogs", " New", " York", " Dog")} <= free


@pytest.mark.parametrize(
    ("word", "written", "banned", "free"),
    [
        ("U.S.", " the U.S", [".", ".,", '."', ".)"], [",", "A"]),
        ("!", "Hi", ["!", '!"', "?!", " !", "!!!"], ["?", '."']),
        ("\n", "Hi", ["\n", "\n\n"], [" ", "."]),
        ("dog", "my do", ["g"], ["gs"]),
        ("dog", "a hot", ["dog", " dog"], [" dogs", "dogs"]),
        ("s", "It", ["s", "'s", " s"], [" is", " so"]),
        ('"No', "He said", [], [' "', "No"]),
        ('"No', 'He said ("', ["No"], ["Not"]),
        ("dog", " window", [], ["g"]),
        ("の", "あ", ["の", "の魔"], ["は"]),
        ("|", "a", ["|", " ||"], ["<|endoftext|>"]),
    ],
)
def test_a_token_that_completes_a_word_is_banned_even_if_it_runs_on(
    tokenizer, word, written, banned, free
):
    left = allowed(dl.BadWords(tokenizer, [word]), tokenizer.encode(written))
    for piece in banned + free:
        (token,) = tokenizer.encode(piece)
        assert (token in left) == (piece in free), piece


@settings(max_examples=25)
@given(st.text('.!" \nab,', min_size=1, max_size=4).filter(lambda w: w[0] != " "), st.data())
def test_no_token_that_is_left_can_write_a_banned_word(tokenizer, word, data):
    start = word[: data.draw(st.integers(0, len(word) - 1))]
    written = data.draw(st.sampled_from(["x ", "x ("])) + start
    left = allowed(dl.BadWords(tokenizer, [word]), tokenizer.encode(written))
    before, after = (r"(?<![^\W_])" if word[0].isalpha() else ""), (r"(?![^\W_])")
    whole_word = re.compile(before + re.escape(word) + (after if word[-1].isalpha() else ""))
    earliest = len(written) - len(word) + 1  # of a match that takes in the new token
    for token in left - {EOS}:
        text = written + tokenizer.pieces[token].decode(errors="replace")
        assert not whole_word.search(text, max(0, earliest)), text


def test_an_abbreviation_stays_banned_before_a_comma(lm):
    prompt, ban = "Countries: the U.K., the U.A.E., the", dl.BadWords(lm.tokenizer, ["U.S."])
    assert "U.S." in dl.generate(lm, prompt, GREEDY, 12).text
    assert "U.S." not in dl.generate(lm, prompt, [ban, *GREEDY], 12).text


def test_a_finished_option_ends_unless_the_model_wants_the_longer_one(lm):
    prompt, options = "Bill Gates founded", [" Microsoft", " Microsoft Research"]
    trace = dl.generate(lm, prompt, [dl.Choice(lm.tokenizer, options), *GREEDY])
    assert (trace.text, trace.stop_reason) == (" Microsoft", "eos")
    longer = math.exp(lm.score(prompt + " Microsoft", " Research"))
    assert trace.distribution(1, trace.rules[:1])[EOS] == pytest.approx(1 - longer, abs=1e-4)
    rule = dl.Choice(lm.tokenizer, [" New", " New York"])
    assert dl.generate(lm, "The Statue of Liberty stands in", [rule, *GREEDY]).text == " New York"
    assert dl.generate(lm, prompt, [dl.MinLength(2), *trace.rules]).text == " Microsoft Research"


@pytest.mark.parametrize("penalty", [0, 1])
def test_beams_do_not_score_a_forced_eos(lm, penalty):
    prompt, options = "The capital of France is", [" Paris", " Rio de Janeiro"]
    choice = dl.Choice(lm.tokenizer, options)

    def students_choice(logits, history):
        return logits.masked_fill(choice(logits, history).isinf(), -torch.inf)

    for rule in (choice, students_choice):
        found = dl.beam_search(lm, prompt, [rule], length_penalty=penalty).hypotheses
        assert [h.text for h in found] == options
        expected = [lm.score(prompt, option) for option in options]
        assert [h.log_prob for h in found] == pytest.approx(expected, abs=1e-3)


def test_beams_rank_complete_texts_above_those_cut_short(lm):
    prompt, options = (
        "I pledge allegiance to the flag of",
        [" Peru", " the United States of America"],
    )
    found = dl.beam_search(lm, prompt, [dl.Choice(lm.tokenizer, options)], 2, 3).hypotheses
    assert [h.stop_reason for h in found] == ["eos", "length"] and found[0].score < found[1].score
    # At the limit, the one beam that can end must not lose its place to beams that cannot.
    rule = dl.Choice(lm.tokenizer, [" Peru", " the United States", " the Republic of Texas"])
    found = dl.beam_search(lm, prompt, [rule], 2, 2).hypotheses
    assert (found[0].text, found[0].stop_reason) == (" Peru", "eos")


@pytest.mark.parametrize(
    ("rule", "spec"),
    [(dl.Choice, ["a"]), (dl.BadWords, ["a"]), (dl.Regex, "a"), (dl.JsonSchema, {"const": 1})],
)
def test_a_model_in_place_of_its_tokenizer_is_explained(lm, rule, spec):
    with pytest.raises(TypeError, match=rf"{rule.__name__}\(lm.tokenizer"):
        rule(lm, spec)


def test_rules_that_leave_nothing_are_named(lm):
    rules = [dl.Choice(lm.tokenizer, [" a"]), dl.BadWords(lm.tokenizer, [" a"])]
    for decoder in (dl.generate, dl.beam_search):
        with pytest.raises(dl.NoTokenLeft, match="Choice.*BadWords"):
            decoder(lm, "This is", rules)


def test_a_beam_at_a_dead_end_does_not_stop_the_others(lm):
    rules = [
        dl.Choice(lm.tokenizer, [" New York", " Los Angeles"]),
        dl.BadWords(lm.tokenizer, ["York"]),
    ]
    assert [h.text for h in dl.beam_search(lm, "I live in", rules).hypotheses] == [" Los Angeles"]


def test_forcing_and_minimum_length_count_from_the_end_of_the_prompt(lm):
    trace = dl.generate(lm, "A long prompt", [dl.ForceTokens([64, 65]), *GREEDY], 3)
    assert trace.tokens[:2] == [64, 65] and trace.tokens[2] == trace.steps[2].logits.argmax()
    assert EOS not in allowed(dl.MinLength(2), [64]) and EOS in allowed(dl.MinLength(2), [64, 64])


@pytest.mark.parametrize("rule", [dl.Choice, dl.BadWords])
def test_bad_phrases_are_explained(tokenizer, rule):
    with pytest.raises(TypeError, match="list of strings"):
        rule(tokenizer, "yes")
    for phrases in ([], [""], ["a"] * 5001, ["a" * 501]):
        with pytest.raises(ValueError, match=rule.__name__):
            rule(tokenizer, phrases)


def test_a_rule_called_by_hand_takes_a_plain_list_as_the_prompt(tokenizer):
    z = torch.zeros(50257)
    for rule in (dl.ForceTokens([64]), dl.Choice(tokenizer, ["a"]), dl.Regex(tokenizer, "a")):
        assert rule(z, [65, 66]).isfinite().nonzero().tolist() == [[64]]
    assert dl.MinLength(1)(z, [65, 66])[EOS] == -torch.inf
