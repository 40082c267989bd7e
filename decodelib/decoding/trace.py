"""The record of a generation: enough to replay any step without the model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from torch import Tensor

from decodelib.decoding.text import StopReason
from decodelib.limits import MAX_KEPT_LOGITS_BYTES
from decodelib.model.tokenizer import Tokenizer
from decodelib.rules.protocol import History, Rule, distribution


@dataclass(frozen=True, eq=False)
class Step:
    """One turn of the loop."""

    token: int
    text: str  # what this token released; empty while a character or a stop string is unfinished
    logits: Tensor | None = field(repr=False)  # (V,) before any rule; None if not kept
    log_prob: float  # of the token under the model alone, before any rule, in nats
    uniform: float  # the number in [0, 1) that chose it
    seconds: float  # the model's time, shared by the rows of a batch, and this row's own
    cropped: int  # how many tokens had fallen out of the context, on the left


@dataclass(eq=False)
class Trace:
    """One prompt's continuation, step by step."""

    tokenizer: Tokenizer
    prompt_tokens: list[int]
    rules: tuple[Rule, ...]
    seed: int  # give it to `generate` to get this text again
    steps: list[Step] = field(default_factory=list)
    stop_reason: StopReason | None = None  # None while it is still being written

    @property
    def text(self) -> str:
        """The continuation, without EOS or the stop string."""
        return "".join(step.text for step in self.steps)

    @property
    def tokens(self) -> list[int]:
        """The new ids, EOS included."""
        return [step.token for step in self.steps]

    @property
    def cropped(self) -> int:
        """How many tokens the model could no longer see at the last step."""
        return self.steps[-1].cropped if self.steps else 0

    def history(self, index: int | None = None) -> History:
        """What the rules saw at step `index`, or would see at the next step."""
        return History(self.prompt_tokens, self.tokens[:index], self.tokenizer.eos_ids)

    def distribution(self, index: int, rules: Sequence[Rule] | None = None) -> Tensor:
        """What step `index` drew from, or would have drawn from under other rules. -> (V,)"""
        logits = self.steps[index].logits
        if logits is None:
            raise ValueError("This trace has no logits: generate it with keep_logits=True.")
        return distribution(logits, self.rules if rules is None else rules, self.history(index))

    def __repr__(self) -> str:
        cropped = f", cropped={self.cropped}" if self.cropped else ""
        facts = f"steps={len(self.steps)}, stop_reason={self.stop_reason!r}{cropped}"
        return f"Trace({self.text!r}, {facts})"


def check_room_for_logits(vectors: int, tokenizer: Tokenizer) -> None:
    """Refuse before starting, rather than run out of memory at the end."""
    size = vectors * tokenizer.vocab_size * 4
    if size > MAX_KEPT_LOGITS_BYTES:
        raise ValueError(
            f"Keeping the logits of {vectors:,} steps could take {size / 2**30:.1f} GiB; the limit "
            f"is {MAX_KEPT_LOGITS_BYTES / 2**30:g} GiB. Pass keep_logits=False, or ask for less."
        )
