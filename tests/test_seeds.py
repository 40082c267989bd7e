"""One seed gives one text, however the logits were computed."""

import pytest

import decodelib as dl
from tests.helpers import DOG, FUTURE

PROMPTS = ["Once upon a time", FUTURE, DOG, "def main():"] * 25
TOKENS = 50


def samples(lm):
    return dl.generate_batch(lm, PROMPTS, max_new_tokens=TOKENS, seed=0, keep_logits=False)


@pytest.fixture(scope="module")
def batch(lm):
    return samples(lm)


def repeated(lm, rows, **options):
    """How many rows `generate` writes again, given their seeds."""
    return sum(
        dl.generate(lm, row.prompt_tokens, [], TOKENS, row.seed, **options).tokens == row.tokens
        for row in rows
    )


def test_alone_and_in_a_batch(lm, batch):
    assert repeated(lm, batch[:12]) == 12


def test_cached_or_not(lm, batch):
    assert repeated(lm, batch[:2], use_cache=False) == 2


@pytest.mark.parametrize(("precision", "plain", "least"), [("fp32", "1", 99), ("fp16", "0", 85)])
def test_other_kernels_and_precisions(batch, precision, plain, least, monkeypatch):
    monkeypatch.setenv("DECODELIB_PLAIN_KERNELS", plain)
    rows = samples(dl.load("gpt2", precision))
    assert sum(a.tokens == b.tokens for a, b in zip(rows, batch, strict=True)) >= least


def test_speculation_too(lm, draft, monkeypatch):
    monkeypatch.setenv("DECODELIB_PLAIN_KERNELS", "1")
    plain = dl.load("gpt2"), dl.load("distilgpt2")
    for seed in range(2):
        texts = [dl.speculate(*pair, DOG, [], 2, 25, seed).text for pair in ((lm, draft), plain)]
        assert texts[0] == texts[1]


def test_one_seed_does_not_favour_the_same_tokens_after_different_prompts(lm):
    flat = [dl.Temperature(1e6)]
    assert len({dl.generate(lm, prompt, flat, 1, seed=0).text for prompt in PROMPTS[:4]}) == 4


def test_the_line_would_not_have_survived_the_same_rounding(fast_lm, batch):
    changed = 0
    for row in batch[:4]:
        rounded = fast_lm.logits(row.history(-1), last=len(row.steps)).softmax(dim=-1)
        changed += [
            dl.draw(probs, step.uniform) for probs, step in zip(rounded, row.steps, strict=True)
        ] != row.tokens
    assert changed >= 3
