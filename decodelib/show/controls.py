"""Stock ipywidgets, sized alike."""

from collections.abc import Iterable
from typing import Any

import ipywidgets as widgets

FLAT = "The future of artificial intelligence is"  # a prompt that many words could follow


def look(description: str, width: int | None = None) -> dict[str, Any]:
    """A label as wide as its text. With no width, the control takes what is left of its row."""
    layout = {"width": f"{width}px"} if width else {"flex": "1 1 400px", "width": "auto"}
    layout["margin"] = "2px"  # a notched slider has none of its own, and would sit out of line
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
