"""What a rule is told about the text so far."""

import random
from collections.abc import Iterable, Sequence
from functools import cached_property

GPT2_EOS = (50256,)


class History(list[int]):
    """The ids so far, prompt included: a list that also knows how the new ones came about."""

    def __init__(
        self,
        prompt: Iterable[int] = (),
        generated: Iterable[int] = (),
        eos_ids: tuple[int, ...] = GPT2_EOS,
        probabilities: Iterable[float] = (),
        seed: int | str | None = None,
    ) -> None:
        super().__init__(prompt)
        self.prompt_length, self.eos_ids, self.seed = len(self), eos_ids, seed
        self.extend(generated)
        self.probabilities = list(probabilities)  # of each generated token, after all the rules

    @classmethod
    def of(cls, ids: Sequence[int]) -> "History":
        """`ids` if it is a History already. A plain list counts as all prompt."""
        return ids if isinstance(ids, History) else cls(ids)

    def required_by(self, rule: object) -> "History":
        """Itself, for a rule that would give a wrong result if the history were left out."""
        if not self:
            raise ValueError(
                f"{type(rule).__name__} needs the ids so far: dl.distribution(logits, rules, ids)."
            )
        return self

    @property
    def prompt(self) -> list[int]:
        return self[: self.prompt_length]

    @property
    def generated(self) -> list[int]:
        return self[self.prompt_length :]

    @cached_property
    def rng(self) -> random.Random:
        """Random numbers that depend on nothing but the seed and the number of the step."""
        step = len(self) - self.prompt_length
        return random.Random(None if self.seed is None else f"{self.seed}, step {step}")

    def extended(self, token: int, probability: float) -> "History":
        """A new history with one more generated token, which was drawn with this probability."""
        generated, probabilities = [*self.generated, token], [*self.probabilities, probability]
        return History(self.prompt, generated, self.eos_ids, probabilities, self.seed)

    def copy_for(self, place: int) -> "History":
        """A copy for the rule at this place in the list, with random numbers of its own."""
        seed = None if self.seed is None else f"{self.seed}, rule {place}"
        return History(self.prompt, self.generated, self.eos_ids, self.probabilities, seed)
