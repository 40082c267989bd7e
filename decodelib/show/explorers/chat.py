"""Lesson 12: a conversation, with the sliders in reach."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from decodelib.decoding.loop import stream
from decodelib.decoding.trace import Trace
from decodelib.model.language_model import LanguageModel, Messages
from decodelib.show.canvas import Canvas
from decodelib.show.controls import seed_box, switch, text_area
from decodelib.show.dials import dials, rules_for
from decodelib.show.explorer import Explorer, values
from decodelib.show.labels import counted
from decodelib.show.views.prose import LINE, Span, note, prose, wrap
from decodelib.show.views.traces import ending, growing, trace_note

LINES = 11
REPLY_TOKENS = 80


@dataclass(frozen=True)
class Chat:
    messages: Messages  # up to the user's latest
    reply: Trace | None = None

    @property
    def transcript(self) -> Messages:
        reply = [{"role": "assistant", "content": self.reply.text}] if self.reply else []
        return self.messages + reply


def chat_view(lm: LanguageModel, chat: Chat, raw: bool) -> str:
    canvas = Canvas(LINE * LINES + 34, "A conversation with the model")
    if chat.reply is None:
        canvas.text(8, 20, "A new conversation. Type a message and press Send.", faint=True)
        return canvas.svg()
    if raw:
        prompt = lm.tokenizer.decode(chat.reply.prompt_tokens[-400:])
        prose(canvas, [Span(prompt, faint=True), Span(chat.reply.text)], top=0, lines=LINES)
    else:
        turns, room = [], LINES
        for message in reversed(chat.transcript):  # the latest turns, as many as fit
            span = Span(message["content"][-1000:], faint=message["role"] != "assistant")
            if lines := min(room, len(wrap([span], 75))):
                turns.append((message["role"], span, lines))
                room -= lines
        top = 0
        for role, span, lines in reversed(turns):
            canvas.text(100, top + 18, role, 15, "end", bold=True)
            prose(canvas, [span], top, lines, left=112, width=740)
            top += LINE * lines
    read = counted(len(chat.reply.prompt_tokens), "token")
    canvas.text(8, LINE * LINES + 26, f"Read {read}. Wrote {ending(chat.reply)}", 14, faint=True)
    note(canvas, trace_note(lm, chat.reply), LINE * LINES + 26, 520)
    return canvas.svg()


def chat_explorer(
    lm: LanguageModel,
    message: str = "Why is the sky blue? Answer in one sentence.",
    system: str = "You are a helpful assistant.",
) -> Explorer:
    """Send adds a turn. Redo answers the last message again with the sliders as they are now."""
    settings = {**dials(repetition=1.0, temperature=0.3, top_p=0.9), "seed": seed_box()}
    box = text_area(message, "You", 2, 830)
    box.placeholder = "Type a message, and press Send."
    inputs = {"system": text_area(system, "System", 1, 830), "message": box, **settings}
    explorer: Explorer | None = None

    def answer(turns: Messages, system: str, seed: int, **sliders: Any) -> Iterator[Chat]:
        opening = [{"role": "system", "content": system}] if system else []
        chat = Chat(opening + [turn for turn in turns if turn["role"] != "system"])
        prompt, rules = lm.chat_prompt(chat.messages), rules_for(**sliders)
        steps = stream(lm, prompt, rules, REPLY_TOKENS, seed, keep_logits=False)
        return (replace(chat, reply=trace) for trace in growing(steps))

    def send(message: str, **rest: Any) -> Chat | Iterator[Chat]:
        chat = explorer.data if explorer else Chat([])
        if not message:
            return redo(chat)
        reply = answer([*chat.transcript, {"role": "user", "content": message}], **rest)
        if box.value == message:  # only now, so that a refused message stays there to be edited
            box.value = ""
        return reply

    def redo(chat: Chat) -> Chat | Iterator[Chat]:
        if chat.reply is None:
            return chat
        return answer(chat.messages, inputs["system"].value, **values(settings))

    explorer = Explorer(
        "chat",
        partial(chat_view, lm),
        send,
        inputs,
        controls={"raw": switch("Show the text that the model really reads", False)},
        buttons={"Redo": redo, "New chat": lambda chat: Chat([])},
        run_label="Send",
    )
    return explorer
