"""Lesson 12's chat."""

from decodelib.show.explorers.chat import chat_explorer
from decodelib.show.live import runner
from tests.explorers import finish, press, says, with_template
from tests.helpers import elements_in


def test_chat_sends_and_shows_the_whole_conversation(chat):
    explorer = chat_explorer(chat, "What is the capital of France?")
    assert "Paris" in says(explorer) and explorer.fields["message"].value == ""
    assert "Rome" in says(explorer, temperature=0, message="And of Italy?")
    assert [turn["role"] for turn in explorer.data.turns] == ["user", "assistant", "user"]
    assert "Rome" in press(explorer, "Send", "Redo") and len(explorer.data.turns) == 3
    text = says(explorer, repetition=1.1, message="Thanks! And of Spain?")
    assert all(word in text for word in ("helpful", "France", "Paris", "Italy", "Rome", "Madrid"))
    assert "ended by EOS" in text
    assert says(explorer, raw=True).count("<|im_start|>") == 7
    assert "new conversation" in press(explorer, "New chat", "Redo")


def test_an_empty_system_prompt_shows_the_templates_own(chat, toy):
    own = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
    assert f"system (the template's own) | {own} | user" in says(chat_explorer(chat, "Hi", " "))
    assert says(chat_explorer(with_template(toy), "Hi", "")).startswith("user | Hi")


def test_send_during_a_reply_waits_for_its_end(toy, monkeypatch):
    monkeypatch.setattr(runner, "SLICE", 0)
    explorer = chat_explorer(with_template(toy), "", "")
    explorer.fields["message"].value = "One"
    explorer.buttons["Send"].click()
    for _ in range(3):
        explorer.runner.advance()
    assert explorer.data.reply.stop_reason is None
    says(explorer, message="Two")
    whole = chat_explorer(with_template(toy), "One", "").data.reply.text
    assert [turn["content"] for turn in explorer.data.turns] == ["One", whole, "Two"]


def test_a_chat_that_outgrows_the_window_drops_old_turns_and_keeps_the_system_prompt(toy):
    explorer = chat_explorer(with_template(toy), "first", "Be kind.")
    for message in ("second", "third", "fourth"):
        text = says(explorer, message=message)
        read = toy.tokenizer.decode(explorer.data.reply.prompt_tokens)
        assert read.startswith("system: Be kind.\nuser: ") and explorer.data.reply.cropped == 0
    assert "first" not in read and "fourth" in read and "first" in text
    lost = [e.text for e in elements_in(explorer.html).iter() if e.get("class") == "lost"]
    assert lost[0] == "first" and f"The first {len(lost)} turns no longer fit" in text


def test_a_message_that_can_never_fit_is_refused_and_nothing_is_lost(toy):
    explorer = chat_explorer(with_template(toy), "first", "")
    before = explorer.data
    explorer.fields["message"].value = "word " * 100
    explorer.buttons["Send"].click()
    finish(explorer)
    assert "has room for 48" in str(explorer.runner.error) and explorer.data is before
    assert explorer.fields["message"].value == "word " * 100
