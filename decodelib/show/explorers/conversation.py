"""Lesson 12's chat without its widget: what the model reads for a reply, and how it is written."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from torch import Tensor

from decodelib.decoding.loop import stream
from decodelib.decoding.trace import Trace
from decodelib.model.language_model import LanguageModel, Messages
from decodelib.rules.history import History
from decodelib.rules.penalties import RepetitionPenalty
from decodelib.rules.protocol import Rule, pure
from decodelib.show.views.traces import growing

REPLY_TOKENS = 200


@pure
@dataclass(frozen=True)
class SparingEos:
    """A penalty that leaves EOS alone. A template puts EOS after every turn, so it is a repeat."""

    penalty: RepetitionPenalty

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        result, eos = self.penalty(logits, history), list(history.eos_ids)
        result[eos] = logits[eos]
        return result


@dataclass(frozen=True)
class Chat:
    turns: Messages  # the user's and the assistant's, up to the user's latest
    system: str = ""  # the system prompt that the model read
    is_default: bool = False  # whether the template supplied that
    dropped: int = 0  # how many of the first turns did not fit
    reply: Trace | None = None

    @property
    def transcript(self) -> Messages:
        reply = [{"role": "assistant", "content": self.reply.text}] if self.reply else []
        return self.turns + reply


def prompt_for(lm: LanguageModel, system: str, turns: Messages) -> str:
    return lm.chat_prompt([{"role": "system", "content": system}, *turns] if system else turns)


def default_system(lm: LanguageModel, turns: Messages) -> str:
    """What the template writes where a system prompt would stand, when it is given none."""
    marker, plain = "\N{OBJECT REPLACEMENT CHARACTER}", prompt_for(lm, "", turns)
    with suppress(Exception):  # a template may raise anything it likes at a system prompt
        before, _, after = prompt_for(lm, marker, turns).partition(marker)
        if plain.startswith(before) and plain.endswith(after):
            return plain[len(before) : max(0, len(plain) - len(after))]
    return ""


def answer(
    lm: LanguageModel, turns: Messages, system: str, rules: Sequence[Rule], seed: int
) -> Iterator[Chat]:
    """Reply to the last turn. The oldest exchanges make way for it, and the system prompt stays."""
    room = min(REPLY_TOKENS, lm.context_length // 4)
    for dropped in range(0, len(turns), 2):
        ids = lm.prompt_ids(prompt_for(lm, system, turns[dropped:]))
        if len(ids) + room <= lm.context_length:
            break
    else:
        raise ValueError(
            f"This message and the system prompt take {len(ids):,} tokens, and {lm.name} has room "
            f"for {lm.context_length - room:,} before its reply. Shorten one of them."
        )
    chat = Chat(turns, system or default_system(lm, turns[dropped:]), not system, dropped)
    rules = [SparingEos(rule) if isinstance(rule, RepetitionPenalty) else rule for rule in rules]
    steps = stream(lm, ids, rules, room, seed, keep_logits=False)
    return (replace(chat, reply=trace) for trace in growing(steps))
