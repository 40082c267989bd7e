"""Every explorer, driven through every control, as nbval cannot do."""

import asyncio
import gc
import html
import re
import threading
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import ipywidgets as widgets
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from ipywidgets.widgets.widget import _instances

import decodelib as dl
from decodelib.model.gpt2 import Config, untrained
from decodelib.show import cleanup, runner
from decodelib.show.controls import text_box, whole
from decodelib.show.explorer import Explorer
from decodelib.show.explorers import (
    attention,
    batching,
    beam,
    cache,
    constraints,
    filters,
    repetition,
    rounding,
    slicing,
    speculation,
    start,
    streaming,
    temperature,
    texts,
)
from decodelib.show.explorers.chat import chat_explorer
from decodelib.show.explorers.playground import playground
from decodelib.show.labels import label, percent
from tests.helpers import DOG, EOS, FUTURE, GREEDY, texts_in

EXPLORERS = {
    "tokens": start.tokens_explorer,
    "two prompts": lambda lm: start.two_prompts_explorer(lm, "a", "b"),
    "attention": attention.attention_explorer,
    "edit": attention.edit_explorer,
    "position": slicing.position_explorer,
    "loop": slicing.loop_explorer,
    "temperature": temperature.temperature_explorer,
    "draw": temperature.draw_explorer,
    "temperature texts": texts.temperature_texts_explorer,
    "filtered texts": texts.filtered_texts_explorer,
    "filters": filters.filters_explorer,
    "other filters": lambda lm: filters.filters_explorer(
        lm, temperature=1.0, min_p=0.05, typical=0.9
    ),
    "penalty": repetition.penalty_explorer,
    "surprisal": repetition.surprisal_explorer,
    "race": lambda lm: cache.race_explorer(lm, tokens=3),
    "memory": lambda lm: cache.memory_explorer(),
    "beam": beam.beam_explorer,
    "stream": lambda lm: streaming.stream_explorer(lm, stop=""),
    "window": lambda lm: streaming.window_explorer(lm, DOG, 16),
    "padding": batching.padding_explorer,
    "rounding": rounding.rounding_explorer,
    "speculation": lambda lm: speculation.speculation_explorer(lm, lm),
    "lookup": lambda lm: speculation.speculation_explorer(lm, dl.PromptLookup(), "a b a b a"),
    "constraint": constraints.constraint_explorer,
    "chat": lambda lm: chat_explorer(replace(lm, chat_template=str)),
    "playground": playground,
}
INSIDE_GPT2 = ["attention", "edit", "padding"]
AWKWARD = ["", " ", "<script>a<b<c</script> $$ \x00\x1b\r\n 你好 🙂 <|endoftext|>", "word " * 1100]


@pytest.fixture(scope="module")
def toy(tokenizer):
    """GPT-2's vocabulary on a very small random network, for driving controls by the hundred."""
    net = untrained(Config(n_layer=12, n_head=12, n_embd=12, n_positions=64), spread=0.5)
    return dl.LanguageModel("toy", net, tokenizer, 64, EOS)


def finish(explorer):
    while explorer.runner.jobs:
        explorer.runner.advance()


def shown(explorer):
    finish(explorer)
    assert "alert" not in explorer.status.value, html.unescape(explorer.status.value)
    return texts_in(explorer.picture.value)


def says(explorer, **values):
    """All the view's text, after setting these controls and inputs."""
    for name, value in values.items():
        (explorer.controls | explorer.inputs)[name].value = value
    if values.keys() & explorer.inputs.keys():
        explorer.run()
    return " | ".join(shown(explorer))


def press(explorer, *names):
    for name in names:
        explorer.buttons[name].click()
        finish(explorer)
    return says(explorer)


def extremes(control):
    if isinstance(control, widgets.SelectionSlider):
        return [control.options[0][1], control.options[-1][1]]
    if isinstance(control, widgets.Dropdown):
        return [option[1] if isinstance(option, tuple) else option for option in control.options]
    if isinstance(control, widgets.Checkbox):
        return [False, True]
    return [control.min, control.max] if hasattr(control, "max") else []


def text_fields(explorer):
    fields = explorer.inputs | explorer.controls
    is_text = (widgets.Text, widgets.Textarea)
    return [
        name
        for name, field in fields.items()
        if isinstance(field, is_text) and name not in ("spec", "stop")
    ]


@pytest.mark.parametrize("name", EXPLORERS)
def test_every_control_works_at_its_extremes_and_changes_the_view(toy, lm, name):
    explorer = EXPLORERS[name](lm if name in ("penalty", "lookup") else toy)  # these need repeats
    height = re.search('viewBox="[^"]*"', explorer.picture.value)[0]
    for key, control in explorer.controls.items():
        before, seen = control.value, {says(explorer, **{key: v}) for v in extremes(control)}
        assert len(seen) != 1 or key == "order", key
        control.value = before
    for key, control in explorer.inputs.items():
        before = control.value
        for value in extremes(control)[: 1 if key == "most" else None]:
            assert says(explorer, **{key: value})
        control.value = before
    for side in (0, -1):  # all at once
        assert says(
            explorer, **{k: extremes(c)[side] for k, c in explorer.controls.items() if extremes(c)}
        )
    assert press(explorer, *explorer.buttons) and height in explorer.picture.value
    assert explorer._repr_mimebundle_()[0]["image/png"].startswith(b"\x89PNG")


@pytest.mark.parametrize("name", [name for name in EXPLORERS if name != "memory"])
def test_any_prompt_is_shown_as_text(toy, name):
    explorer = EXPLORERS[name](toy)
    for prompt in AWKWARD:
        assert says(explorer, **dict.fromkeys(text_fields(explorer), prompt))


@pytest.mark.parametrize("name", [name for name in EXPLORERS if name != "memory"])
@settings(max_examples=3)
@given(text=st.text(st.characters(), min_size=5))
def test_generated_unicode_passes_through_every_view(toy, name, text):
    explorer = EXPLORERS[name](toy)
    assert says(explorer, **dict.fromkeys(text_fields(explorer), text))


@pytest.mark.parametrize(
    "name",
    ["tokens", "position", "temperature", "filters", "penalty", "beam", "constraint", "lookup"],
)
def test_explorers_work_on_another_design_of_model(chat, name):
    assert shown(EXPLORERS[name](chat))


@pytest.mark.parametrize("name", INSIDE_GPT2)
def test_those_that_look_inside_gpt2_say_so(chat, name):
    with pytest.raises(ValueError, match="inside GPT-2"):
        EXPLORERS[name](chat)


@pytest.mark.parametrize(
    "name",
    ["temperature", "draw", "filters", "penalty", "rounding", "beam", "stream", "position", "loop"],
)
def test_a_trailing_space_and_cropping_are_pointed_out(toy, name):
    explorer = EXPLORERS[name](toy)
    field = text_fields(explorer)[0]
    assert "Ends in a space" in says(explorer, **{field: "The cat "})
    assert "Cropped" in says(explorer, **{field: "cat," * 40})


def test_temperature_shows_the_true_probabilities(lm):
    explorer, z = temperature.temperature_explorer(lm), lm.logits(FUTURE)[-1]
    assert "␣uncertain | 7.7% | 100%" in says(explorer, temperature=0) and "1 token left" in says(
        explorer
    )
    for t in (0.05, 1.0, 3.0):
        probs = (z.double() / t).softmax(-1)
        text = says(explorer, temperature=t)
        assert f"␣in | 6.9% | {percent(probs[287])}" in text
        assert f"50,247 others | 63.1% | {percent(probs.sort().values[:-10].sum())}" in text
        assert f"7.55 → {torch.special.entr(probs).sum() / 0.693147:.2f} bits" in text


def test_u_lands_on_the_line(lm):
    explorer = temperature.draw_explorer(lm)
    assert "Drawn: “␣uncertain”, of rank 1 " in says(explorer, u=0.07)
    assert "Drawn: “␣in”, of rank 2 " in says(explorer, u=0.08)
    assert "Drawn: “␣uncertain”" in says(explorer, u=0.99, temperature=0)


def test_filters_count_survivors_over_the_whole_vocabulary_in_the_chosen_order(lm):
    explorer = filters.filters_explorer(lm)
    assert "Top-p 0.9 | 2 | 92.7%" in says(explorer) and "Top-p 0.9 | 361 | 90.0%" in says(explorer)
    assert "␣Jersey | 2.6% | ✕ cut" in says(explorer)
    assert "Top-p 0.9 | 3,718" in says(explorer, temperature=1.5)
    assert "T 1.5 | 361" in says(explorer, order=("top_p", "temperature", "top_k"))
    assert "Top-k 1 | 1 | 7.7% | 0.00" in says(explorer, top_k=1)


def test_penalties_and_the_zero_point(lm):
    explorer = repetition.penalty_explorer(lm)
    assert "␣dog | 92.0% | 92.0%" in says(explorer, repetition=1)
    assert "␣dog | 92.0% | <0.1%" in says(explorer, repetition=1.3)
    assert "␣dog | 92.0% | <0.1%" not in says(explorer, centred=True)
    assert "␣dog | 92.0% | ✕ cut" in says(explorer, ngram=2)


def test_attention_and_the_mask(lm):
    assert says(attention.attention_explorer(lm)).count("100%") >= 10
    edit = attention.edit_explorer(lm)
    assert says(edit).count("exactly 0") == 5 and "exactly 0" not in says(edit, masked=False)


def test_positions_and_the_hand_loop(lm):
    assert "“␣Liberty”: rank 1, 98.4%" in says(slicing.position_explorer(lm), position=2)
    loop = slicing.loop_explorer(lm)
    assert ", |  but" in press(loop, "Step", "Step")
    assert "dog | [ because]" in press(loop, "Rewind", "Rewind", "Rewind", "Force")
    torch.testing.assert_close(loop.data.logits, lm.logits(DOG + " because")[-1], atol=1e-3, rtol=0)


def test_sliders_replay_a_trace_without_the_model(lm):
    explorer = repetition.surprisal_explorer(lm)
    with lm.net.register_forward_pre_hook(lambda *_: pytest.fail("the model ran")):
        for step in (1, 30, 70):
            token = label(lm.tokenizer, explorer.data.tokens[step - 1])
            assert re.search(
                rf"{re.escape(token)} \| ▶ \| [^|]+% \| 100%", says(explorer, step=step)
            )


def test_the_memory_explorer(lm):
    explorer = cache.memory_explorer()
    assert f"KV cache | {lm.net.new_cache(1, 1024).store.nbytes / 2**20:.1f} MiB" in says(explorer)
    assert "KV cache | 2.0 GiB" in says(
        explorer, layers=32, width=4096, length=4096, number_bytes=2
    )
    assert "KV cache | 256.0 MiB" in says(explorer, shared=8)


def test_the_beam_tree_shows_kept_pruned_and_finished(lm):
    explorer = beam.beam_explorer(lm)
    text = says(explorer, step=1)
    assert text.count(" ✕ |") == 3 and "Leading now |  saw |" in text
    assert says(explorer, step=12).count(" ■ |") == 3
    assert says(explorer).count(' walked in.↵↵"What\'s going on here?"') == 2


def test_the_window_and_the_endings(lm):
    window = streaming.window_explorer(lm, DOG, 8)
    assert "Sees 7 tokens; 0 struck" in says(window, step=1) and "Sees 8 tokens; 22 struck" in says(
        window, step=24
    )
    stream = streaming.stream_explorer(lm, "Copyright 2018. All rights", GREEDY, stop="")
    assert "ended by EOS" in says(stream)
    assert "30 tokens: cut short" in says(stream, least=30, most=30)
    assert "2 tokens: ended by a stop string" in says(stream, stop=".")


def test_only_the_right_padding_matches(lm):
    explorer = batching.padding_explorer(lm)
    assert ["✓" in says(explorer, way=way) for way in batching.STAGES.values()] == [False] * 3 + [
        True
    ]
    z = lm.logits(DOG)
    assert torch.equal(rounding.keep_bits(z, 8), z.bfloat16().float())
    assert torch.equal(rounding.keep_bits(z, 11), z.half().float())


def test_each_verdict_is_shown_with_its_reason(lm, draft):
    explorer = speculation.speculation_explorer(lm, draft)
    verdicts = [verdict for round_ in explorer.data[1].rounds for verdict in round_.verdicts]
    assert {verdict.accepted for verdict in verdicts} == {True, False}
    for step, verdict in enumerate(verdicts, start=1):
        text = says(explorer, step=step)
        assert ("✓ accepted" in text) == (verdict.uniform < verdict.p_guess / verdict.q_guess)
        assert percent(verdict.p_guess) in text and percent(verdict.q_guess) in text


def test_the_constraint_explorer_reports_discarded_mass_and_keeps_what_was_typed(lm):
    explorer = constraints.constraint_explorer(lm, "The cat sat on the", "Choice", " floor| bed")
    assert "The boxed step: 85.8%" in says(explorer) and "2 tokens left, with 14.2%" in says(
        explorer
    )
    says(explorer, kind="Regex")
    says(explorer, kind="Choice")
    assert explorer.inputs["spec"].value == " floor| bed"


def test_chat_sends_the_whole_conversation(chat):
    explorer = chat_explorer(chat, "What is the capital of France?")
    assert "Paris" in says(explorer)
    says(explorer, message="And of Italy?", temperature=0)
    assert [turn["role"] for turn in explorer.data.messages] == [
        "system",
        "user",
        "assistant",
        "user",
    ]
    assert explorer.inputs["message"].value == ""
    assert "Rome" in press(explorer, "Send") and len(explorer.data.messages) == 4
    assert "Rome" in press(explorer, "Redo") and len(explorer.data.messages) == 4
    assert "<|im_start|>" in says(explorer, raw=True) and "new conversation" in press(
        explorer, "New chat", "Redo"
    )


def test_the_playground_orders_rules_branches_and_exports(draft, capsys):
    def no_commas(logits, history):
        return logits.index_fill(0, torch.tensor(11), -torch.inf)

    explorer = playground(draft, "SmolLM2-135M-Instruct", rules=[no_commas])
    settings_b, panels = explorer.inputs["B"], explorer.children[-1].children
    settings_b.preset.value = "chat"
    settings_b.adder.value = "no_commas"
    settings_b.adder.value = "Top-k"
    assert settings_b.value == [no_commas, dl.Temperature(0.7), dl.TopK(40), dl.TopP(0.9)]
    settings_b.order.value = ["Top-p", "no_commas", "T"]
    assert "B: Top-p 0.9 → no_commas → T 0.7" in says(explorer, tokens=10, side=1, step=4, rank=7)
    before = explorer.data[1].trace
    press(explorer, "Branch")
    after = explorer.data[1].trace
    assert after.tokens[:4] == [*before.tokens[:3], before.steps[3].logits.topk(7).indices[-1]]

    ours, theirs = (html.unescape(re.sub("</?pre[^>]*>", "", panel.value)) for panel in panels)
    exec(ours, {})
    assert capsys.readouterr().out == after.text + "\n" and "no setting for no_commas" in theirs
    says(explorer, model="SmolLM2-135M-Instruct", side=0)
    assert explorer.data[0].prompt.endswith("assistant\n") and "do_sample=False" in panels[1].value


def test_a_rule_with_state_or_chance_shows_the_same_picture_at_the_same_settings(toy):
    class Heating:
        t = 1

        def __call__(self, logits, history):
            self.t += 1
            return logits / self.t + torch.rand(len(logits))

    for make in (temperature.temperature_explorer, filters.filters_explorer):
        explorer = make(toy, rules=[Heating()])
        first = says(explorer, temperature=0.5)
        assert says(explorer, temperature=2.0) != first == says(explorer, temperature=0.5)
    explorer = repetition.surprisal_explorer(toy, rules=[Heating()])
    first = says(explorer, step=9)
    assert says(explorer, step=2) != first == says(explorer, step=9) == press(explorer, "Run")


@pytest.mark.parametrize("make", [temperature.temperature_explorer, streaming.stream_explorer])
def test_an_explorer_refuses_state_that_would_outlast_a_run(toy, make):
    seen = []
    with pytest.raises(dl.SharedState, match="`seen`"):
        make(toy, rules=[lambda z, _: seen.append(0) or z * len(seen)])


def test_a_rule_added_to_greedy_changes_its_text(draft):
    explorer = playground(draft, prompt="I love my dog. I love my dog. I love my")
    before = explorer.data[0].trace.text
    explorer.inputs["A"].adder.value = "Repetition"
    press(explorer, "Run")
    assert explorer.data[0].trace.text != before


def test_texts_side_by_side_are_the_ones_that_each_would_be_alone(lm):
    explorer = texts.filtered_texts_explorer(lm)
    assert "T 0.6 → Top-k 20" in says(explorer, temperature=0.6) and len(explorer.data) == 4
    for trace in explorer.data.values():
        assert trace.tokens == dl.generate(lm, FUTURE, trace.rules, 24, seed=2).tokens


@pytest.mark.parametrize(("interval", "expected"), [(0, "01234"), (3600, "4")])
def test_growing_data_is_repainted_so_often_and_at_the_end(interval, expected, monkeypatch):
    monkeypatch.setattr(runner, "SLICE", 0)
    inputs, painted = {"text": text_box("")}, []
    explorer = Explorer("t", str, lambda text: iter(text or "-"), inputs, repaint_every=interval)
    explorer.picture.observe(lambda change: painted.append(change.new), "value")
    inputs["text"].value = "01234"
    finish(explorer)
    assert "".join(painted) == expected


def test_an_error_is_shown_in_the_widget_which_keeps_working(toy):
    def view(data, n):
        return f"{data / n}"

    explorer = Explorer(
        "t", view, lambda text: float(text), {"text": text_box("1")}, {"n": whole("n", 1, 0, 2)}
    )
    explorer.controls["n"].value = 0
    assert "ZeroDivisionError" in explorer.status.value and explorer.picture.value == "1.0"
    explorer.controls["n"].value = 2
    assert (explorer.status.value, explorer.picture.value) == ("", "0.5")
    explorer.inputs["text"].value = "<b>"
    finish(explorer)
    assert "&lt;b&gt;" in explorer.status.value and "<b>" not in explorer.status.value
    explorer.inputs["text"].value = "4"
    finish(explorer)
    assert (explorer.status.value, explorer.picture.value) == ("", "2.0")


def test_stop_ends_the_work_and_run_starts_afresh(monkeypatch):
    monkeypatch.setattr(runner, "SLICE", 0)
    steps = []

    def count(text):
        for n in range(5):
            steps.append(n)
            yield n

    explorer = Explorer("t", str, count, {"text": text_box("a")}, repaint_every=3600)
    steps.clear()
    explorer.inputs["text"].value = "b"
    for _ in range(3):
        explorer.runner.advance()
    explorer.buttons["Stop"].click()
    finish(explorer)
    assert (steps, explorer.picture.value, explorer.status.value) == ([0, 1, 2], "2", "Stopped.")
    explorer.buttons["Run"].click()
    finish(explorer)
    assert (explorer.picture.value, explorer.status.value) == ("4", "")


def test_an_event_loop_does_quick_presses_in_order_and_on_its_own_thread():
    threads = set()

    def step(n):
        threads.add(threading.current_thread())
        return n + 1

    async def click_thrice(explorer):
        for _ in range(3):
            explorer.buttons["Step"].click()
        while explorer.status.is_running:
            await asyncio.sleep(0.01)
        return threading.current_thread()

    explorer = Explorer("t", str, lambda: 0, buttons={"Step": step})
    assert {asyncio.run(asyncio.wait_for(click_thrice(explorer), 30))} == threads
    assert explorer.picture.value == "3"


def test_200_moves_are_200_redraws_and_no_growth(lm):
    explorer, redraws = temperature.temperature_explorer(lm), []
    explorer.picture.observe(lambda _: redraws.append(None), "value")
    count = len(_instances)
    tracemalloc.start()
    for move in range(200):
        explorer.controls["temperature"].value = 0.05 * (move % 60 + 1)
    gc.collect()
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(redraws) == 200 and len(_instances) == count and grown < 200_000
    assert explorer.picture.value.count("<svg") == 1


def test_running_a_cell_again_closes_its_earlier_explorers(toy, monkeypatch):
    shell = SimpleNamespace(
        parent_header={"metadata": {"cellId": "c"}}, execution_count=0, user_ns={}
    )
    monkeypatch.setattr(cleanup, "get_ipython", lambda: shell)
    counts = []
    for shell.execution_count in range(3):
        pair = [temperature.temperature_explorer(toy), playground(toy)]
        for explorer in pair:
            explorer._repr_mimebundle_()
        assert all(explorer.data is not None for explorer in pair)
        counts.append(len(_instances))
    assert counts[0] == counts[1] == counts[2]
