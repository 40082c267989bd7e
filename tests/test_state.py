"""A student's rule with state, random numbers or a second model, in every decoder."""

import contextlib
import functools
import itertools
import math
import random
import threading
from collections import Counter

import ipywidgets
import numpy as np
import pytest
import torch

import decodelib as dl
from decodelib.measure.comparison import Beam, compare
from decodelib.measure.passages import Passage
from tests.helpers import GREEDY, fit, tiny_model

LM, SMALL = tiny_model(1), tiny_model(2)
PROMPTS, TOKENS = ["abc", "abc", "g", "fedcba"], 10
NO_EOS = dl.MinLength(TOKENS)


class Mirostat:
    """As a student would write it, keeping its own record of the last step."""

    def __init__(self, tau=1.5, eta=0.5):
        self.tau, self.eta, self.mu, self.last = tau, eta, 2 * tau, None

    def __call__(self, logits, history):
        if self.last is not None:
            self.mu -= self.eta * (-self.last[history[-1]].clamp(min=1e-9).log2().item() - self.tau)
        probs = logits.softmax(-1)
        logits[(-probs.log2() > self.mu) & (probs < probs.max())] = -math.inf
        self.last = logits.softmax(-1)
        return logits


class Counts(torch.nn.Module):
    """State in a tensor that is edited in place, and even returned."""

    def __init__(self):
        super().__init__()
        self.register_buffer("seen", torch.zeros(8))
        self.out = torch.zeros(8)

    @torch.no_grad()
    def forward(self, logits, history):
        self.seen[history[-1]] += 1
        return self.out.copy_(logits - self.seen)


class Cooling(dl.Temperature):
    """A subclass of a rule that has no state itself."""

    def __call__(self, logits, history):
        vars(self)["calls"] = vars(self).get("calls", 0) + 1
        return logits * self.calls / self.t


class Locked:
    def __init__(self):
        self.total, self.lock, self.module = 0, threading.Lock(), math

    def add(self, logits, history):
        with self.lock:
            self.total += history[-1]
        return logits * (2 + self.module.sin(self.total))


class Learned(torch.nn.Module):
    """Its state would carry a gradient, which cannot be copied."""

    def __init__(self):
        super().__init__()
        self.t, self.mean = torch.nn.Parameter(torch.tensor(0.8)), 0

    def forward(self, logits, history):
        self.mean = 0.5 * self.mean + history[-1] * self.t / 4
        return logits - self.mean.item() * torch.arange(8)


class Contrast:
    def __init__(self):
        self.amateur = dl.Reader(SMALL)

    def __call__(self, logits, history):
        return logits - 0.5 * self.amateur.next_logits(history)


class ContrastByHand:
    """The cache as lesson 06 uses it."""

    def __init__(self):
        self.net, self.cache = SMALL.net, SMALL.net.new_cache(1, 24)

    def __call__(self, logits, history):
        new = torch.tensor([history[self.cache.length :]])
        return logits - 0.5 * self.net(new, self.cache)[0, -1]


class Recent:
    def __init__(self):
        self.tokens, self.when = [], {}

    def __call__(self, logits, history):
        self.tokens.append(history[-1])
        self.when[history[-1]] = len(self.tokens)
        return logits - torch.tensor([self.when.get(token, 0) / 3 for token in range(8)])


def tally(logits, history, seen):
    seen[history[-1]] += 1
    return logits - torch.tensor([seen[token] for token in range(8)])


def by_probabilities(logits, history):
    return logits * (0.5 + sum(history.probabilities))


def vandal(logits, history):
    last = history.pop()
    history.probabilities.append(9.0)
    history.clear()
    return logits.index_fill_(0, torch.tensor(last), -5.0)


MAKERS = {
    "mirostat": Mirostat,
    "list and dict": Recent,
    "module": Counts,
    "subclass": lambda: Cooling(4),
    "bound method": lambda: Locked().add,
    "parameter": Learned,
    "partial": lambda: functools.partial(tally, seen=Counter()),
    "reader": Contrast,
    "cache": ContrastByHand,
    "probabilities": lambda: by_probabilities,
    "vandal": lambda: vandal,
}
each_rule = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


def by_hand(rule, prompt, tokens, prepare=lambda logits: logits):
    """What a new rule makes of each step of one text, with no decoder involved."""
    ids, results, drawn = LM.prompt_ids(prompt), [], []
    for i, token in enumerate(tokens):
        logits = prepare(LM.logits(ids + tokens[:i])[-1]).index_fill(0, torch.tensor(7), -math.inf)
        results.append(rule(logits, dl.History(ids, tokens[:i], (7,), drawn)).clone())
        drawn.append(results[-1].softmax(-1)[token].item())
    return results


def assert_close(ours, expected):
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=0)


@each_rule
def test_each_row_is_its_solo_run_and_replays_in_any_order(make):
    rule = make()
    for prompt, row in zip(
        PROMPTS, dl.generate_batch(LM, PROMPTS, [NO_EOS, rule], TOKENS, 0), strict=True
    ):
        assert row.tokens == dl.generate(LM, prompt, [NO_EOS, rule], TOKENS, row.seed).tokens
        expected = by_hand(make(), prompt, row.tokens)
        for i in (9, 2, 2, 0, -3):
            for rules in (None, row.rules, [NO_EOS, make()]):
                assert_close(row.distribution(i, rules), expected[i].softmax(-1))


@each_rule
def test_each_beam_is_scored_as_its_solo_run(make):
    found = dl.beam_search(LM, "abc", [NO_EOS, make()], 4, TOKENS).hypotheses
    assert len(found) == 4
    for h in found:
        steps = by_hand(make(), "abc", h.tokens, lambda logits: logits.log_softmax(-1))
        total = sum(ruled[token].item() for ruled, token in zip(steps, h.tokens, strict=True))
        assert h.log_prob == pytest.approx(total, abs=1e-2)


@each_rule
@pytest.mark.parametrize("draft", [SMALL, dl.PromptLookup()], ids=["model", "lookup"])
def test_each_guess_is_judged_as_in_a_solo_run(make, draft):
    result = dl.speculate(LM, draft, "abcab", [NO_EOS, make()], 3, TOKENS, seed=1)
    expected, done = by_hand(make(), "abcab", result.tokens), 0
    for round_ in result.rounds:
        for i, verdict in enumerate(round_.verdicts):
            assert_close(verdict.p, expected[done + i].softmax(-1))
        done += len(round_.tokens)
    assert result.acceptance_rate < 1 and any(round_.verdicts for round_ in result.rounds)


def test_compare_scores_each_passage_as_its_solo_run():
    sample = [Passage(LM.prompt_ids(prompt), [0] * TOKENS) for prompt in PROMPTS]
    result = compare(LM, sample, {"m": [Mirostat(), *GREEDY], "b": Beam(2)})["m"]
    solo = [dl.generate(LM, p, [NO_EOS, Mirostat(), *GREEDY], TOKENS) for p in PROMPTS]
    loss = -sum(trace.log_prob for trace in solo) / (4 * TOKENS)
    assert result.perplexity.value == pytest.approx(math.exp(loss), rel=1e-3)


def test_the_given_rule_is_untouched_and_the_trace_has_the_one_that_ran():
    given, reference = Mirostat(), Mirostat()
    trace = dl.generate(LM, "abc", [NO_EOS, given], TOKENS, 0)
    by_hand(reference, "abc", trace.tokens)
    assert (given.mu, given.last) == (3, None)
    assert trace.final_rules[1].mu == pytest.approx(reference.mu, abs=1e-3) != 3
    with pytest.raises(ValueError, match="keep_logits=True"):
        dl.generate(LM, "abc", [given], keep_logits=False).final_rules  # noqa: B018


def test_called_by_hand_a_rule_keeps_its_state():
    rule = Cooling(1)
    for _ in range(2):
        dl.distribution(torch.zeros(8), [rule])
    assert rule.calls == 2


def test_rules_that_share_an_object_still_share_it_within_each_text():
    seen = Counter()
    rules = [functools.partial(tally, seen=seen), functools.partial(tally, seen=seen)]
    for row in dl.generate_batch(LM, PROMPTS, [NO_EOS, *rules], 3):
        assert row.final_rules[1].keywords["seen"].total() == 6


def test_a_replay_with_a_rule_that_was_since_changed_uses_the_new_setting():
    rule, floor = Mirostat(), 0.0

    def cut(logits, history):
        return logits.clamp(min=floor)

    trace = dl.generate(LM, "abc", [NO_EOS, rule], TOKENS, 0)
    other, drawn_from = dl.generate(LM, "abc", [cut], 1), trace.distribution(5)
    rule.tau, floor = 0.1, 99.0
    assert torch.equal(trace.distribution(5), drawn_from)
    assert not torch.equal(trace.distribution(5, trace.rules), drawn_from)
    assert other.distribution(0).max() > other.distribution(0, [cut]).max() == 1 / 8


@pytest.mark.parametrize("make", [Contrast, ContrastByHand])
def test_a_second_model_reads_each_token_once_and_a_replay_not_at_all(make):
    read = []
    with SMALL.net.register_forward_pre_hook(lambda _, args: read.append(args[0].numel())):
        trace = dl.generate(LM, "abc", [NO_EOS, make(), dl.TopK(3)], TOKENS, 0)
        assert read == [3] + [1] * 9
        for rules in (None, trace.rules[:2], [*trace.rules[:2], dl.Temperature(2), Mirostat()]):
            trace.distribution(6, rules)
        assert len(read) == 10
        read.clear()
        dl.beam_search(LM, "abc", [NO_EOS, make()], 3, TOKENS)
        assert read == [3] + [1] * 27


def test_models_and_large_tables_are_not_copied():
    rule = Contrast()
    rule.table, rule.net, rule.constraint = torch.zeros(2**22), SMALL.net, NO_EOS
    (own,) = dl.generate(LM, "abc", [rule], 2).final_rules
    assert own.amateur is not rule.amateur and own.amateur.lm is SMALL
    assert own.table is rule.table and own.net is SMALL.net and own.constraint is NO_EOS


COINS = {
    "history.rng": lambda history: history.rng.random(),
    "random": lambda history: random.random(),
    "numpy": lambda history: np.random.rand(),
    "torch": lambda history: torch.rand(1).item(),
}


@pytest.mark.parametrize("coin", COINS.values(), ids=COINS)
def test_random_numbers_follow_the_seed_and_differ_by_row_step_and_rule(coin):
    numbers = []

    def shake(logits, history):
        numbers.append(u := coin(history))
        return logits.roll(int(8 * u))

    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    rules, before = [shake, shake, NO_EOS], states()
    rows = dl.generate_batch(LM, PROMPTS, rules, TOKENS, 0)
    assert len(set(numbers)) == len(numbers) == 80 and states() == before
    for prompt, row in zip(PROMPTS, rows, strict=True):
        assert row.tokens == dl.generate(LM, prompt, rules, TOKENS, row.seed).tokens
    plain = dl.generate(LM, "abc", [*rules, *GREEDY], TOKENS, 5).tokens
    assert dl.speculate(LM, SMALL, "abc", [*rules, *GREEDY], 3, TOKENS, 5).tokens == plain
    one_beam = functools.partial(dl.beam_search, LM, "abc", rules, 1, TOKENS)
    assert one_beam(seed=5).hypotheses[0].tokens == plain != one_beam().hypotheses[0].tokens


GENERATORS = {
    "random": (lambda: random.Random(0), lambda rng: rng.random()),
    "numpy": (np.random.default_rng, lambda rng: rng.random()),
    "old numpy": (lambda: np.random.RandomState(0), lambda rng: rng.rand()),
    "torch": (torch.Generator, lambda rng: torch.rand(1, generator=rng).item()),
}


@pytest.mark.parametrize(("make", "number"), GENERATORS.values(), ids=GENERATORS)
def test_a_generator_in_an_attribute_gives_each_row_its_own_numbers(make, number):
    class Picks:
        def __init__(self):
            self.rng = make()

        def __call__(self, logits, history):
            return torch.eye(8)[int(7 * number(self.rng))].log()

    rules = [Picks()]
    rows = dl.generate_batch(LM, ["a"] * 5, rules, TOKENS, 0)
    assert len({row.text for row in rows}) == 5
    assert dl.generate(LM, "a", rules, TOKENS, rows[3].seed).text == rows[3].text
    assert dl.speculate(LM, SMALL, "a", rules, 3, TOKENS, rows[3].seed).text == rows[3].text
    assert rows[3].distribution(6, [dl.Temperature(1), *rules]).argmax() == rows[3].tokens[6]


@each_rule
def test_a_branch_leaves_the_rules_as_they_were_up_to_the_swap(make):
    rules = [NO_EOS, make()]
    trace = dl.generate(LM, "abc", rules, TOKENS, 0)
    same = dl.generate(LM, "abc", rules, TOKENS, 0, start=trace.tokens[:6])
    other = (trace.tokens[6] + 1) % 7
    branch = dl.generate(LM, "abc", rules, TOKENS, 0, start=[*trace.tokens[:6], other])
    assert same.tokens == trace.tokens and branch.tokens[:7] == [*trace.tokens[:6], other]
    assert torch.equal(branch.distribution(6), trace.distribution(6))


def test_a_branch_may_take_a_token_that_the_rules_removed():
    (step,) = dl.generate(LM, "abc", [dl.NoRepeatNgram(1)], 1, start=[0]).steps
    assert (step.token, step.probability) == (0, pytest.approx(math.exp(step.log_prob)))


def test_a_rules_random_numbers_are_independent_of_the_draws():
    def halves(logits, history):
        return (
            torch.tensor([0.9, 0.1] if history.rng.random() < 0.5 else [0.2, 0.8]).log().repeat(4)
        )

    rows = dl.generate_batch(LM, ["a"] * 1000, [halves], 1, 0)
    assert fit(np.bincount([row.tokens[0] % 2 for row in rows]), [0.55, 0.45]) > 0.01


calls = 0


def count_in_a_global():
    global calls
    calls += 1
    return calls


def in_a_closure():
    n = 0

    def rule(logits, history):
        nonlocal n
        n += 1
        return logits.roll(n)

    return rule


def in_a_default():
    def rule(logits, history, seen=[]):  # noqa: B006
        seen.append(history[-1])
        return logits.roll(len(seen))

    return rule


def on_the_function():
    def rule(logits, history):
        rule.n += 1
        return logits.roll(rule.n)

    rule.n = 0
    return rule


def on_the_class():
    class Base:
        seen = []

        @property
        def n(self):
            self.seen.append(0)
            return len(self.seen)

    class Rule(Base):
        def __call__(self, logits, history):
            return logits.roll(self.n)

    return Rule()


class Holds:
    def __init__(self, next_number):
        self.next_number = next_number

    def __call__(self, logits, history):
        return logits.roll(int(8 * self.next_number()))


class Toggles:
    """Its lambda would go on reading the original, whatever was copied."""

    def __init__(self):
        self.on, self.shift = False, lambda: int(self.on)

    def __call__(self, logits, history):
        self.on = not self.on
        return logits.roll(self.shift())


def around(inner):
    return lambda logits, history: inner(logits, history)


def with_a_tensor(size):
    total = torch.zeros(size)
    return lambda logits, history: logits.roll(int(total.add_(1)[0]))


UNCOPYABLE = {
    "closure": in_a_closure,
    "global in a helper": lambda: lambda logits, history: logits.roll(count_in_a_global()),
    "decorated": lambda: torch.no_grad()(in_a_closure()),
    "default": in_a_default,
    "function attribute": on_the_function,
    "class attribute": on_the_class,
    "object in a closure": lambda: around(Mirostat()),
    "tensor": lambda: with_a_tensor(1),
    "large tensor": lambda: with_a_tensor(2**22),
    "generator": lambda: Holds(functools.partial(next, (n / 8 for n in itertools.count()))),
    "generator's method": lambda: Holds(random.Random(0).random),
    "self in a lambda": Toggles,
}


@pytest.mark.parametrize("make", UNCOPYABLE.values(), ids=UNCOPYABLE)
def test_state_that_cannot_be_copied_works_alone_and_is_refused_elsewhere(make):
    global calls
    calls, rule = 0, make()
    trace = dl.generate(LM, "abc", [NO_EOS, rule], 5, 0)
    calls = 0
    for i, expected in enumerate(by_hand(make(), "abc", trace.tokens)):
        assert_close(trace.distribution(i), expected.softmax(-1))
    assert dl.speculate(LM, dl.PromptLookup(), "abcab", [make()], 3, 5).tokens

    for goes_wrong in (
        lambda rules: dl.generate_batch(LM, ["a", "b"], rules, 5),
        lambda rules: dl.beam_search(LM, "a", rules, 2, 5),
        lambda rules: dl.speculate(LM, SMALL, "a", rules, 3, 5, seed=0),
        lambda rules: trace.distribution(3, rules),
    ):
        with pytest.raises(dl.SharedState, match="(?s)keeps state in .*class MyRule"):
            goes_wrong([NO_EOS, make()])


def test_two_streams_that_take_turns_are_caught_and_the_variable_is_named():
    rules = [NO_EOS, in_a_closure()]
    with pytest.raises(dl.SharedState, match="`n`, which rule reads"):
        list(zip(*(dl.stream(LM, prompt, rules, 5) for prompt in "ab"), strict=True))


def test_logs_constants_and_settings_are_not_state():
    log, count, table = [], 0, {token: -token for token in range(8)}
    slider, amateur = ipywidgets.FloatSlider(2), dl.Reader(SMALL)

    @functools.cache
    def bias(token):
        return table[token]

    def rule(logits, history):
        nonlocal count
        count += 1
        log.append(len(history))
        logits = NO_EOS(logits, history) + amateur.next_logits(history)
        return logits * slider.value + bias(history[-1]) + table[0]

    rows = dl.generate_batch(LM, PROMPTS, [rule], TOKENS, 0)
    assert len(log) == count == 40
    assert rows[3].tokens == dl.generate(LM, PROMPTS[3], [rule], TOKENS, rows[3].seed).tokens
    for step in dl.stream(LM, "a", [rule], TOKENS):  # the caller may steer it between steps
        table[0] += step.token + 1


@pytest.mark.parametrize(
    ("line", "is_log"),
    [
        ("log['a'].append(n)", True),
        ("log.setdefault(n, []).append(n)", True),
        ("counts[n] += 1", True),
        ("counts[n] = n", True),
        ("counts.update([n])", True),
        ("calls += 1; print('call', calls, f'{len(log)}', end='')", True),
        ("counts[n] += 1; n = counts[n]", False),
        ("calls += 1; n = calls", False),
        ("n = (calls := calls + 1)", False),
        ("calls += 1; logits[calls % 8] = 0", False),
        ("calls += 1; log['a'].append(calls); n = len(log['a'])", False),
        ("n = counts.setdefault(len(counts), len(counts))", False),
        ("calls += 1; calls % 2 and logits.mul_(2)", False),
        ("calls += 1; n = print(end='') or calls", False),
        ("log['a'].append(n)\n for n in log['a']: pass", False),
    ],
)
def test_logging_is_told_from_reading(line, is_log):
    names = {"log": {"a": []}, "counts": Counter(), "calls": 0}
    exec(f"def rule(logits, h):\n global calls\n n = h[-1]\n {line}\n return logits + n", names)
    with contextlib.nullcontext() if is_log else pytest.raises(dl.SharedState):
        assert dl.generate_batch(LM, ["a", "b"], [NO_EOS, names["rule"]], 3)


def test_a_rule_that_comes_to_hold_something_uncopyable_says_so():
    class Late:
        def __call__(self, logits, history):
            self.numbers = (n for n in range(9))
            return logits

    with pytest.raises(dl.SharedState, match="copying failed.*generator"):
        dl.beam_search(LM, "a", [Late()], 2, 3)
