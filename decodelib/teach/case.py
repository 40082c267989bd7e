"""What an exercise is checked against."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from decodelib.teach.dice import Dice

Args = tuple[Any, ...]
Watch = Callable[..., Any]  # (answer, *args) -> what is compared, where that is not just its result


@dataclass(frozen=True)
class Case:
    """Arguments, the right result, and what each well-known wrong result means."""

    args: Args
    expected: Any  # its type counts too: a tensor of booleans asks for just that
    about: str = ""  # how to get it on paper: the advice for any other wrong result
    mistakes: Mapping[str, Any] = field(default_factory=dict)  # advice -> the result that earns it
    within: float | None = None  # how far off a float may be; by default, a thousandth of its size
    watch: Watch | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.args, tuple):
            raise TypeError("A Case's args are a tuple. Write a single one with a comma: (x,).")
        if not all(isinstance(advice, str) for advice in self.mistakes):
            raise TypeError('A Case\'s mistakes are written {"advice": wrong_result}.')


@dataclass(frozen=True)
class Exercise:
    """One of the course's own. Its made-up cases expect whatever the lesson's solution gives."""

    paper: Sequence[Case]
    made_up: Callable[[Dice], Args]
    real: Callable[[], Iterable[Case]] = tuple  # on GPT-2, with the library's results
    watch: Watch | None = None  # for every case that has none of its own
    rounds: int = 60  # of made-up cases
    traps: str = "Read the task again."  # the advice for a made-up case
