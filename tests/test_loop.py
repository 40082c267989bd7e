import contextlib
import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import decodelib as dl
from decodelib.decoding.text import TextStream
from tests.helpers import DOG, EOS, FUTURE, GREEDY, fit, oracle_tokens, rule_lists, tiny_model

prompts = st.text("abcdefg", max_size=30)


def forced(lm, ids, **options):
    return dl.stream(lm, "", [dl.ForceTokens(ids)], len(ids), **options)


def test_a_seed_fixes_the_text_and_each_step_records_its_draw(lm):
    first, again, other = (dl.generate(lm, DOG, max_new_tokens=8, seed=seed) for seed in (0, 0, 1))
    assert first.tokens == again.tokens != other.tokens
    assert first.text == "! Feedback from other dogs is an awesome"  # the same on every platform
    for i, step in enumerate(first.steps):
        assert dl.draw(first.distribution(i), step.uniform) == step.token
        assert step.probability == first.distribution(i)[step.token]
        assert step.log_prob == pytest.approx(
            step.logits.softmax(-1)[step.token].log().item(), abs=1e-4
        )
    assert first.log_prob == pytest.approx(lm.score(DOG, first.tokens), abs=1e-2)


def test_with_no_seed_texts_vary_but_each_can_be_repeated(tiny):
    state = random.getstate(), torch.get_rng_state()
    traces = [dl.generate(tiny, "a", [dl.MinLength(20)], 20) for _ in range(3)]
    assert len({trace.seed for trace in traces}) == 3
    assert (
        dl.generate(tiny, "a", [dl.MinLength(20)], 20, seed=traces[0].seed).text == traces[0].text
    )
    assert random.getstate() == state[0] and torch.equal(torch.get_rng_state(), state[1])


def test_the_loops_samples_fit_the_distribution_with_no_hidden_top_k(lm):
    traces = dl.generate_batch(lm, [FUTURE] * 1500, max_new_tokens=1, seed=0, keep_logits=False)
    probs = dl.distribution(lm.logits(FUTURE)[-1])
    assert fit(np.bincount([t.tokens[0] for t in traces], minlength=len(probs)), probs) > 0.01


def test_greedy_with_penalties_equals_transformers(lm, oracle):
    rules = [dl.RepetitionPenalty(1.05), dl.NoRepeatNgram(3), dl.MinLength(20), *GREEDY]
    ids = lm.prompt_ids("Copyright 2018. All rights")
    settings = {"repetition_penalty": 1.05, "no_repeat_ngram_size": 3, "min_new_tokens": 20}
    assert dl.generate(lm, ids, rules, 24).tokens == oracle_tokens(oracle, ids, 24, **settings)


def test_the_three_endings(lm):
    ended = dl.generate(lm, "", [dl.ForceTokens([64, EOS])])
    assert (ended.text, ended.tokens, ended.stop_reason) == ("a", [64, EOS], "eos")
    assert ended.prompt_tokens == [EOS]
    stopped = dl.generate(lm, DOG, GREEDY, stop=["sure if"])
    assert (stopped.text, stopped.stop_reason) == (", but I'm not ", "stop")
    assert dl.generate(lm, DOG, GREEDY, stop="sure if").text == stopped.text
    for count in (0, 2):
        cut = dl.generate(lm, DOG + "<|endoftext|>", GREEDY, count)
        assert (len(cut.tokens), cut.stop_reason) == (count, "length")


def test_an_emoji_in_two_tokens_streams_whole(lm):
    assert [step.text for step in forced(lm, [8582, 25081])] == ["", "🙂"]
    assert [step.text for step in forced(lm, [8582])] == ["\ufffd"]


def test_no_part_of_a_stop_string_is_streamed(lm):
    steps = forced(lm, lm.tokenizer.encode("Say the word, the end. More"), stop=["the end"])
    assert [step.text for step in steps] == ["Say", " ", "the word", ",", " ", ""]


unicode_text = st.text(min_size=1) | st.text("ab 🙂中\n", min_size=1)


@given(
    unicode_text, st.lists(st.text("ab 🙂中\n", min_size=1, max_size=3), max_size=3), st.booleans()
)
def test_any_text_streams_up_to_its_first_stop_string(tokenizer, text, stops, bytewise):
    ids = (
        [tokenizer.ids_by_piece[bytes([b])][0] for b in text.encode()]
        if bytewise
        else tokenizer.spell(text)
    )
    output, shown = TextStream(tokenizer, stops, len(ids)), ""
    for count, token in enumerate(ids, start=1):  # noqa: B007
        shown += output.push(token)
        if output.stop_reason:
            break
    written = b"".join(tokenizer.pieces[i] for i in ids[:count]).decode(errors="ignore")
    assert shown == written[: min((written.index(s) for s in stops if s in written), default=None)]
    assert (output.stop_reason == "stop") == any(stop in text for stop in stops)


def test_a_stream_computes_only_what_is_asked_for(tiny):
    calls = []
    steps = dl.stream(
        tiny, "a", [dl.MinLength(9), lambda z, history: calls.append(len(history)) or z]
    )
    assert calls == [] and next(steps) and next(steps) and calls == [1, 2]
    assert steps.trace.stop_reason is None and len(steps.trace.steps) == 2


@given(prompts, rule_lists, st.integers(0, 99))
def test_stream_cached_and_uncached_agree_even_past_the_context(tiny, prompt, rules, seed):
    trace = dl.generate(tiny, prompt, rules, 12, seed, stop="ab")
    assert (
        "".join(step.text for step in dl.stream(tiny, prompt, rules, 12, seed, stop="ab"))
        == trace.text
    )
    assert (
        dl.generate(tiny, prompt, rules, 12, seed, stop="ab", use_cache=False).tokens
        == trace.tokens
    )
    assert trace.cropped == max(0, len(trace.history(-1)) - tiny.context_length)


def test_the_real_context_is_cropped_from_the_left(draft):
    ids = list(range(1000, 2023))
    cached, uncached = (
        dl.generate(draft, ids, [dl.MinLength(3), *GREEDY], 3, use_cache=c) for c in (True, False)
    )
    assert cached.tokens == uncached.tokens and [step.cropped for step in cached.steps] == [0, 0, 1]
    expected = draft.logits((ids + cached.tokens[:2])[1:], last=1)[-1]
    torch.testing.assert_close(cached.steps[2].logits, expected, atol=1e-3, rtol=0)
    assert "cropped=1" in repr(cached)


@given(st.lists(prompts, max_size=5), rule_lists, st.integers(0, 99))
def test_each_row_of_a_batch_equals_its_solo_run(tiny, texts, rules, seed):
    for prompt, row in zip(texts, dl.generate_batch(tiny, texts, rules, 10, seed), strict=True):
        solo = dl.generate(tiny, prompt, rules, 10, row.seed)
        assert (row.tokens, row.stop_reason) == (solo.tokens, solo.stop_reason)


def test_real_uneven_rows_with_a_penalty_stop_by_themselves(lm):
    texts = [
        "Hi",
        DOG,
        "Copyright 2018. All rights",
        "",
        DOG,
        "This material may not be published,",
    ]
    rules = [dl.RepetitionPenalty(1.01), *GREEDY]
    rows = dl.generate_batch(lm, texts, rules, 20)
    assert [row.tokens for row in rows] == [
        dl.generate(lm, text, rules, 20).tokens for text in texts
    ]
    assert len({len(row.tokens) for row in rows}) >= 3
    assert all(step.logits.isfinite().all() for row in rows for step in row.steps)


def test_a_shared_prompt_is_computed_once_and_its_samples_are_independent():
    model, shapes = tiny_model(), []
    model.net.register_forward_pre_hook(lambda _, args: shapes.append(tuple(args[0].shape)))
    rows = dl.generate_batch(model, ["abc"] * 8, [dl.MinLength(2)], 2, seed=0)
    assert shapes == [(1, 3), (8, 1)]
    rows += dl.generate_batch(model, ["abc"] * 8, max_new_tokens=1, seed=1)
    assert len({row.steps[0].uniform for row in rows}) == 16


def test_the_call_after_an_interrupt_is_right(lm):
    expected = dl.generate(lm, DOG, GREEDY, 5).text
    calls = iter(range(99))

    def interrupt(*_):
        if next(calls) == 2:
            raise KeyboardInterrupt

    with lm.net.h[5].register_forward_hook(interrupt), contextlib.suppress(KeyboardInterrupt):
        dl.generate(lm, FUTURE, GREEDY, 5)
    assert next(calls) == 3 and dl.generate(lm, DOG, GREEDY, 5).text == expected


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_interrupted_stream_does_not_pass_for_a_finished_one(tiny, error):
    def fail_at_third(logits, history):
        if len(history.generated) == 2:
            raise error
        return logits

    steps = dl.stream(tiny, "a", [dl.MinLength(5), fail_at_third], 5)
    with pytest.raises(error):
        list(steps)
    with pytest.raises(ValueError, match="interrupted"):
        list(steps)
    assert len(steps.trace.steps) == 2


def test_a_stream_that_was_left_between_steps_goes_on_and_then_stays_finished(tiny):
    steps = dl.stream(tiny, "a", [dl.MinLength(5)], 5, seed=0)
    tokens = [next(steps).token, *(step.token for step in steps)]
    assert tokens == dl.generate(tiny, "a", [dl.MinLength(5)], 5, seed=0).tokens
    assert list(steps) == []


def test_a_name_in_place_of_a_model_and_a_step_past_the_end_are_explained(tiny):
    for call in (dl.generate, dl.beam_search, dl.Reader, lambda lm, p: dl.speculate(lm, tiny, p)):
        with pytest.raises(TypeError, match="model from dl.load.*not a str"):
            call("gpt2", "a")
    with pytest.raises(ValueError, match="index of a step.* to 0, not 99"):
        dl.generate(tiny, "a", [], 1).distribution(99)


def test_bulk_runs_can_leave_the_logits_out(tiny):
    trace = dl.generate(tiny, "a", keep_logits=False)
    assert all(step.logits is None for step in trace.steps)
    with pytest.raises(ValueError, match="keep_logits=True"):
        trace.distribution(0)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"max_new_tokens": 4097}, "max_new_tokens.*4,096"),
        ({"max_new_tokens": -1}, "max_new_tokens"),
        ({"prompts": ["a"] * 2049}, "prompts.*2,048"),
        ({"prompts": ["a" * 200_001]}, "characters.*200,000"),
        ({"prompts": [[0] * 200_001]}, "tokens in a prompt.*200,000"),
        ({"prompts": [[0] * 200_000] * 10}, "tokens in a batch.*2,000,000"),
        ({"prompts": ["a"] * 107}, "keep_logits=False"),
        ({"prompts": ["a"] * 54, "rules": [lambda z, _: z] * 2}, "keep_logits=False"),
        ({"prompts": [[50257]]}, "token id"),
        ({"stop": [""]}, "stop string"),
        ({"stop": ["a" * 257]}, "stop string.*256"),
        ({"stop": ["a"] * 65}, "stop strings.*64"),
        ({"seed": -1}, "seed"),
    ],
)
def test_requests_past_a_limit_are_refused_before_the_model_runs(lm, request_, message):
    with (
        lm.net.register_forward_pre_hook(lambda *_: pytest.fail("ran")),
        pytest.raises(ValueError, match=message),
    ):
        dl.generate_batch(lm, **{"prompts": ["a"]} | request_)
