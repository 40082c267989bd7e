"""Lesson 13: the playground, and results that name their text."""

import re
import sys
from functools import partial
from types import SimpleNamespace

import pytest
import torch

import decodelib as dl
from decodelib.measure.comparison import compare
from decodelib.measure.passages import passages, python_manual
from decodelib.show.explorers.playground import playground
from decodelib.show.live import runner
from decodelib.show.results import results_figure, results_table
from tests.explorers import click, clickable, finish, press, says
from tests.helpers import elements_in, texts_in


def code_in(explorer):
    return [listing.text for listing in elements_in(explorer.html).iter("pre")]


def add(panel, *names):
    for name in names:
        panel.adder.value = name


def test_the_playground_orders_rules_branches_and_exports(draft, capsys):
    def no_commas(logits, history):
        return logits.index_fill(0, torch.tensor(11), -torch.inf)

    explorer = playground(draft, "SmolLM2-135M-Instruct", rules=[no_commas])
    panel = explorer.inputs["B"]
    panel.preset.value = "chat"
    add(panel, "no_commas", "Top-k")
    rules = [rule for _, rule in panel.rules(None, panel.value)]
    assert rules == [no_commas, dl.Temperature(0.7), dl.TopK(40), dl.TopP(0.9)]
    assert panel.preset.value == "your own"
    panel.lines["Top-k"].children[2].click()
    for _ in range(3):
        panel.lines["Top-p"].children[1].click()
    assert "B: Top-p 0.9 → no_commas → T 0.7" in says(explorer, tokens=10, side=1, step=4, other=7)
    before = explorer.data[1].trace
    press(explorer, "Branch")
    after = explorer.data[1].trace
    others = [t for t in before.steps[3].logits.topk(8).indices.tolist() if t != before.tokens[3]]
    assert after.tokens[:4] == [*before.tokens[:3], others[6]]

    ours, theirs, *_ = code_in(explorer)
    exec(ours, {})
    assert capsys.readouterr().out == after.text + "\n" and "no setting for no_commas" in theirs
    says(explorer, model="SmolLM2-135M-Instruct", side=0)
    assert (
        explorer.data[0].prompt.endswith("assistant\n")
        and "do_sample=False" in code_in(explorer)[1]
    )


def test_a_rule_added_to_greedy_changes_its_text_and_a_branch_survives_ngram_blocking(draft):
    explorer = playground(draft, prompt="I love my dog. I love my dog. I love my")
    assert explorer.data[0].trace.text.startswith(" dog")
    add(explorer.inputs["A"], "Block n-gram")
    assert explorer.is_old and "Branch takes “␣dog”" in press(explorer, "Run")
    assert not explorer.data[0].trace.text.startswith(" dog")
    assert "Branched at token 1" in press(explorer, "Branch")
    assert explorer.data[0].trace.text.startswith(" dog")


def test_branch_and_a_click_on_a_bar_always_change_the_token(toy):
    explorer = playground(toy)
    for _ in range(3):
        before = explorer.data[0].trace.tokens[0]
        press(explorer, "Branch")
        assert explorer.data[0].trace.tokens[0] != before
    click(explorer, next(e for e in clickable(explorer) if e.get("data-set") == "step=5 side=1"))
    before, bars = explorer.data[1].trace.tokens, [e for e in clickable(explorer) if e.tag == "tr"]
    tokens = [int(re.search(r"id (\d+)", bar.get("title"))[1]) for bar in bars]
    click(explorer, bars[1])
    assert len(bars) == 4 and before[4] not in tokens
    assert explorer.data[1].trace.tokens[:5] == [*before[:4], tokens[1]]


def test_an_edited_rule_is_the_one_that_runs(toy, monkeypatch):
    class Lift:
        def __init__(self, token):
            self.token = token

        def __call__(self, z, history):
            return z.index_fill(0, torch.tensor(self.token), 99)

    notebook = SimpleNamespace(lifter=Lift(6))
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    exec("def my_rule(z, history): return z", vars(notebook))
    explorer = playground(toy, rules=[notebook.my_rule, notebook.lifter])
    add(explorer.inputs["A"], "my_rule")
    add(explorer.inputs["B"], "lifter")
    press(explorer, "Run")
    exec("def my_rule(z, history): z[5] = 99; return z", vars(notebook))
    notebook.lifter = Lift(7)
    press(explorer, "Run")
    assert [set(side.trace.tokens) for side in explorer.data] == [{5}, {7}]


def test_a_variable_names_its_rule_and_is_followed(toy, monkeypatch):
    notebook = SimpleNamespace(cut=dl.TopK(3))
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    monkeypatch.setitem(globals(), "halve", lambda z, history: z / 2)
    explorer = playground(toy, rules=[notebook.cut, globals()["halve"]])
    add(explorer.inputs["A"], "cut", "lambda")
    notebook.cut = dl.TopK(7)
    assert "A: Top-k 7 → " in press(explorer, "Run")
    assert "[dl.TopK(7), halve, " in code_in(explorer)[0]


def test_rules_with_the_same_name_or_none_are_all_kept(toy):
    def lift(z, history, token):
        return z.index_fill(0, torch.tensor(token), 99)

    def T(z, history):
        return z

    rules = [lambda z, h: lift(z, h, 5), lambda z, h: lift(z, h, 6), T]
    rules += [partial(lift, token=7), partial(lift, token=8)]
    explorer = playground(toy, rules=rules)
    panel, names = (
        explorer.inputs["A"],
        ["lambda", "lambda 2", "T 2", "lift(token=7)", "lift(token=8)"],
    )
    add(panel, *names)
    assert f"A: {' → '.join(names)} → T 0 |" in press(explorer, "Run")
    assert explorer.data[0].trace.rules[:-1] == tuple(rules)


def test_a_side_that_was_never_written_has_neither_bars_nor_code(toy, monkeypatch):
    monkeypatch.setattr(runner, "SLICE", 0)
    explorer = playground(toy)
    explorer.run()
    for _ in range(3):
        explorer.runner.advance()
    explorer.buttons["Stop"].click()
    assert "3 tokens: not finished" in says(explorer) and "Temperature" in code_in(explorer)[0]
    assert "B has not been written" in says(explorer, side=1)
    assert code_in(explorer) == [] and "<table" not in explorer.html
    explorer.buttons["Branch"].click()
    finish(explorer)
    assert "B has not been written" in str(explorer.runner.error)


def test_results_name_their_text_mark_a_rule_and_never_mix(toy):
    def run(text, strategies, name=None):
        return compare(toy, passages(toy.tokenizer, text, 2, 8, name), strategies)

    manual = python_manual()
    results = run(manual, {"people": None, "<b>$x$": []}, "<i>a.txt")
    assert "2 passages of 8 tokens from <i>a.txt" in texts_in(results_table(results).html)[0]
    axes = results_figure(results, marked=["<b>$x$"]).figure.axes[0]
    stars = [line for line in axes.lines if line.get_marker() == "*"]
    assert [star.get_ydata()[0] for star in stars] == [results["<b>$x$"].perplexity.value]
    assert "<i>a.txt" in axes.get_title("left")
    for other in (run(manual[9000:], {"mine": []}), run(manual[9000:], {"mine": []}, "<i>a.txt")):
        for show in (results_table, results_figure):
            with pytest.raises(ValueError, match="different passages"):
                show(results | other)


def test_the_playground_has_todays_rules_and_exports_them(lm):
    explorer = playground(lm)
    panel = explorer.inputs["B"]
    panel.preset.value = "pure sampling"
    add(
        panel,
        "Watermark",
        "Mirostat",
        "XTC",
        "DRY",
        "Top-n-sigma",
        "Bias",
        "Contrastive",
        "Guidance",
    )
    panel.boxes["Bias"].value, panel.boxes["Guidance"].value = " a b", "<b>No"
    panel.sliders["Watermark"].value, panel.sliders["XTC"].value = 3, 0.2
    assert "Guidance 2 “<b>No”" in says(explorer, tokens=10, side=1)
    rules = [dl.Guidance(lm, "<b>No", 2), dl.Contrastive(dl.load("distilgpt2"))]
    rules += [dl.LogitBias({257: -5, 275: -5}), dl.Dry(), dl.TopNSigma(1), dl.Xtc(0.2)]
    rules += [dl.Mirostat(), dl.Watermark(42, delta=3)]
    side = explorer.data[1]
    assert [type(rule) for _, rule in side.rules] == [type(rule) for rule in rules]
    assert side.trace.tokens == dl.generate(lm, side.prompt, rules, 10, 0).tokens
    assert list(side.code) == ["decodelib", "transformers", "llama.cpp", "vLLM", "OpenAI"]
    assert side.code["vLLM"] == dl.engine_settings(rules, "vLLM", 10)

    panel.boxes["Watermark"].value = "secret"
    assert explorer.is_old
    explorer.run()
    finish(explorer)
    assert "key must be a whole number" in str(explorer.runner.error)
