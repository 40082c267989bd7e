"""Stock ipywidgets, sized alike, and the sliders that stand for rules."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import ipywidgets as widgets

from decodelib.decoding.filters import MinP, Temperature, TopK, TopP, Typical
from decodelib.decoding.penalties import (
    FrequencyPenalty,
    NoRepeatNgram,
    PresencePenalty,
    RepetitionPenalty,
)
from decodelib.decoding.protocol import Rule

FLAT = "The future of artificial intelligence is"  # a prompt that many words could follow


def look(description: str, width: int | None = None) -> dict[str, Any]:
    """A label as wide as its text. With no width, the control takes what is left of its row."""
    layout = {"width": f"{width}px"} if width else {"flex": "1 1 400px", "width": "auto"}
    return {"description": description, "style": {"description_width": "initial"}, "layout": layout}


def row(*children: Any) -> widgets.HBox:
    return widgets.HBox(
        children, layout={"flex_flow": "row wrap", "align_items": "flex-start", "grid_gap": "0 8px"}
    )


def text_box(value: str, description: str = "Prompt", width: int | None = None) -> widgets.Text:
    return widgets.Text(value, continuous_update=False, **look(description, width))


def text_area(value: str, description: str, rows: int = 2, width: int | None = None) -> Any:
    return widgets.Textarea(value, rows=rows, **look(description, width))


def whole(description: str, value: int, low: int, high: int, width: int = 262) -> widgets.IntSlider:
    return widgets.IntSlider(value, low, high, **look(description, width))


def decimal(
    description: str, value: float, low: float, high: float, step: float, width: int = 262
) -> widgets.FloatSlider:
    return widgets.FloatSlider(value, min=low, max=high, step=step, **look(description, width))


def notched(description: str, value: int, options: Iterable[int], zero: str = "off") -> Any:
    """A slider over a list of numbers, where 0 shows as `zero`."""
    names = [(f"{option:,}" if option else zero, option) for option in options]
    return widgets.SelectionSlider(options=names, value=value, **look(description, 262))


def menu(description: str, options: Iterable[Any], width: int = 262) -> widgets.Dropdown:
    return widgets.Dropdown(options=list(options), **look(description, width))


def switch(description: str, value: bool) -> widgets.Checkbox:
    return widgets.Checkbox(value, description=description, indent=False, layout={"width": "auto"})


def seed_box(seed: int = 0) -> widgets.BoundedIntText:
    return widgets.BoundedIntText(seed, min=0, max=999_999, **look("Seed", 120))


def step_slider(description: str = "Step", width: int = 540) -> widgets.IntSlider:
    """Counts from 1. Its explorer's `fit` sets how far it goes."""
    return whole(description, 1, 1, 1, width)


@dataclass(frozen=True)
class Dial:
    """A rule's slider, and the position at which the rule does nothing."""

    rule: Callable[[Any], Rule]
    off: Any
    slider: Callable[[Any], Any]


K_VALUES = [1, 2, 3, 5, 10, 20, 40, 50, 100, 200, 500, 1000, 5000, 0]
DIALS = {
    "repetition": Dial(RepetitionPenalty, 1, lambda v: decimal("Repetition", v, 1, 2, 0.01)),
    "frequency": Dial(FrequencyPenalty, 0, lambda v: decimal("Frequency", v, 0, 5, 0.1)),
    "presence": Dial(PresencePenalty, 0, lambda v: decimal("Presence", v, 0, 10, 0.1)),
    "ngram": Dial(NoRepeatNgram, 0, lambda v: notched("Block n-gram", v, [0, 6, 5, 4, 3, 2, 1])),
    "temperature": Dial(Temperature, 1, lambda v: decimal("T", v, 0, 3, 0.05)),
    "top_k": Dial(TopK, 0, lambda v: notched("Top-k", v, K_VALUES)),
    "top_p": Dial(TopP, 1, lambda v: decimal("Top-p", v, 0.01, 1, 0.01)),
    "min_p": Dial(MinP, 0, lambda v: decimal("Min-p", v, 0, 1, 0.01)),
    "typical": Dial(Typical, 1, lambda v: decimal("Typical", v, 0.01, 1, 0.01)),
}


def dials(**start: Any) -> dict[str, Any]:
    """Sliders for the named rules, at these starting values."""
    return {name: DIALS[name].slider(value) for name, value in start.items()}


def rules_for(**settings: Any) -> list[Rule]:
    """The rules that sliders stand for, in the order given, without the ones that are off."""
    tidy = {name: round(v, 6) if isinstance(v, float) else v for name, v in settings.items()}
    return [DIALS[name].rule(value) for name, value in tidy.items() if value != DIALS[name].off]
