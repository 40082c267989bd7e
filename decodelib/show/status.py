"""The line above an explorer's picture, for progress, reminders and errors."""

from html import escape

import ipywidgets as widgets

from decodelib.show.theme import RED

RUNNING = "Running…"


class Status(widgets.HTML):
    def __init__(self) -> None:
        super().__init__(layout={"min_height": "22px", "margin": "0 2px"})
        self.add_class("decodelib-status")

    @property
    def is_running(self) -> bool:
        return self.value == RUNNING

    @property
    def is_error(self) -> bool:
        return self.value.startswith('<div role="alert"')

    def begin(self) -> None:
        self.say(RUNNING)

    def say(self, message: str) -> None:
        self.value: str = escape(message)

    def complain(self, error: Exception) -> None:
        message = escape(f"{type(error).__name__}: {error}"[:600])
        style = f"border-left: 4px solid {RED}; padding-left: 8px; line-height: 1.4"
        self.value = f'<div role="alert" class="mathjax_ignore" style="{style}">{message}</div>'
