"""A network with its tokenizer: the one thing that every decoder takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from decodelib.limits import MAX_PROMPT_TOKENS, check_count
from decodelib.model.tokenizer import Tokenizer

Prompt = str | Sequence[int]
Messages = list[dict[str, str]]
MAX_LOGIT_ROWS = 4_096  # of lm.logits: 0.8 GB for GPT-2's vocabulary


@dataclass(eq=False, repr=False)
class LanguageModel:
    """What `load` returns."""

    name: str
    net: Any  # GPT2 or HFNetwork: net(ids, cache, padding, last) and net.new_cache(rows, capacity)
    tokenizer: Tokenizer
    context_length: int
    start_id: int  # stands in for an empty prompt
    precision: str = "fp32"
    device: torch.device = torch.device("cpu")
    prefix_ids: list[int] = field(default_factory=list)  # what its tokenizer puts before any text
    chat_template: Callable[[Messages], str] | None = None

    def prompt_ids(self, prompt: Prompt) -> list[int]:
        """The ids that the model reads for a text or a list of ids. Never empty."""
        if not isinstance(prompt, str):
            if isinstance(prompt, bytes) or not hasattr(prompt, "__len__"):
                raise TypeError(f"A prompt is a string or token ids, not {type(prompt).__name__}.")
            check_count("The number of tokens in a prompt", len(prompt), 0, MAX_PROMPT_TOKENS)
            return self.tokenizer.checked(prompt) or [self.start_id]
        ids = self.tokenizer.encode(prompt)
        if ids[: len(self.prefix_ids)] != self.prefix_ids:  # a chat template adds it by itself
            ids = self.prefix_ids + ids
        return ids or [self.start_id]

    def cropped(self, length: int) -> int:
        """How many tokens at the start of a text this long the model cannot see."""
        return max(0, length - self.context_length)

    @torch.no_grad()
    def logits(self, prompt: Prompt, last: int | None = None) -> Tensor:
        """Row t scores the token after position t. -> (T, V), or (last, V); float32, on the CPU.

        A prompt longer than the context is cropped from the left.
        """
        ids = self.prompt_ids(prompt)[-self.context_length :]
        rows = len(ids) if last is None else last
        check_count("last (the number of rows of logits)", rows, 1, MAX_LOGIT_ROWS)
        return self.net(torch.tensor([ids], device=self.device), last=rows)[0].cpu()

    def chat_prompt(self, messages: Messages) -> str:
        """A conversation as the one string that the model continues with the assistant's turn."""
        if self.chat_template is None:
            raise ValueError(f"{self.name} has no chat template: it is a base model.")
        return self.chat_template(messages)

    def __repr__(self) -> str:
        return f"LanguageModel({self.name!r}, precision={self.precision!r}, device='{self.device}')"
