"""Calls a function a little later, on a kernel's event loop."""

import asyncio
from collections.abc import Callable
from contextlib import suppress


class Timer:
    """Only its latest `start` counts. Outside a kernel there is no loop, and it does nothing."""

    def __init__(self, action: Callable[[], None]) -> None:
        self.action, self.starts = action, 0
        self.loop: asyncio.AbstractEventLoop | None = None

    def start(self, seconds: float) -> None:
        self.cancel()
        with suppress(RuntimeError):
            # A kernel may run cells and widgets on different threads: stay with the first loop.
            if self.loop is None or self.loop.is_closed():
                self.loop = asyncio.get_running_loop()
            self.loop.call_soon_threadsafe(self.loop.call_later, seconds, self._ring, self.starts)

    def cancel(self) -> None:
        self.starts += 1

    def _ring(self, start: int) -> None:
        if start == self.starts:
            self.action()
