"""A slider over a few round numbers, which also takes any number that is typed beside it."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import ipywidgets as widgets

from decodelib.show.controls.stock import SLIDER_WIDTH, labelled


class Notched(widgets.SelectionSlider):
    """0 shows as the word `zero`. A typed number is held to `limits`, as on any other slider."""

    def __init__(
        self,
        description: str,
        value: int,
        notches: Iterable[int],
        limits: tuple[int, int],
        zero: str = "off",
    ) -> None:
        self.notches, self.limits, self.zero = list(notches), limits, zero
        options = self._options_with(value)
        super().__init__(options=options, value=value, **labelled(description, SLIDER_WIDTH))
        self.add_class(f"notched-{self.model_id}")  # by which controls.js knows where to report
        self.on_msg(self._heard)

    def type_in(self, text: str) -> None:
        """Move to this number, on a notch of its own if need be. Anything else changes nothing."""
        with suppress(ValueError, OverflowError):
            number = 0 if text.strip() == self.zero else round(float(text.replace(",", "")))
            low, high = self.limits
            value = number if number in self.notches else min(max(number, low), high)
            with self.hold_sync():
                self.options = self._options_with(value)
                self.send_state("_options_labels")  # first, or the browser would clip the index
                self.value = value

    def _options_with(self, value: int) -> list[tuple[str, int]]:
        counts = [notch for notch in self.notches if notch]
        values = sorted({*counts, value} - {0}, reverse=counts[0] > counts[-1])
        if 0 in (*self.notches, value):
            values = [*values, 0] if self.notches[-1] == 0 else [0, *values]
        return [(f"{each:,}" if each else self.zero, each) for each in values]

    def _heard(self, _widget: Any, message: dict[str, str], _buffers: Any) -> None:
        self.type_in(message["typed"])
