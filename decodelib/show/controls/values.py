"""What any stock control holds, what else it could hold, and how that reads on screen."""

from collections.abc import Mapping
from typing import Any

import ipywidgets as widgets

Controls = Mapping[str, Any]
Values = dict[str, Any]


def tidy(value: Any) -> Any:
    """The browser may send a slider's 0.3 back as 0.30000000000000004."""
    return round(value, 6) if isinstance(value, float) else value


def values(controls: Controls) -> Values:
    return {name: tidy(control.value) for name, control in controls.items()}


def options(control: Any) -> list[tuple[str, Any]]:
    """The (label, value) pairs of a menu or a notched slider."""
    return [each if isinstance(each, tuple) else (str(each), each) for each in control.options]


def choices(control: Any) -> list[Any]:
    """Every value that a control can be moved to, in order. For a text box, just its own."""
    if hasattr(control, "options"):
        return [value for _, value in options(control)]
    if isinstance(control, widgets.Checkbox):
        return [False, True]
    if isinstance(control, widgets.IntSlider | widgets.FloatSlider):
        count = round((control.max - control.min) / control.step)
        return [tidy(control.min + i * control.step) for i in range(count + 1)]
    return [tidy(control.value)]


def shown_as(control: Any, value: Any) -> Any:
    """A value as the browser knows it: for an option, that is its label."""
    if hasattr(control, "options"):
        return next(name for name, option in options(control) if option == value)
    return value


def caption(control: Any, value: Any) -> str:
    shown = shown_as(control, value)
    if isinstance(shown, bool):
        return "on" if shown else "off"
    return f"{shown:g}" if isinstance(shown, float) else str(shown)


def summary(controls: Controls) -> str:
    """The settings in one line, for a picture that has no controls. Texts show in the view."""
    return " · ".join(
        f"{control.description}: {caption(control, tidy(control.value))}"
        for control in controls.values()
        if hasattr(control, "description") and not hasattr(control, "placeholder")
    )
