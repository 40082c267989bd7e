"""Runs the model in short slices, between which the kernel can hear a slider or the Stop button.

A second thread would be simpler, but PyTorch gives it helper threads of its own. With more helpers
than cores, OpenMP lets them sleep between products, and the kernel stays 1.7 times slower for good.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any

from decodelib.show.status import Status

SLICE, PAUSE = 0.2, 0.003  # seconds of work, then seconds for messages
# A repaint takes a core from the model, so a view of timings leaves this many seconds between two.
SELDOM = 4.0


class Runner:
    """Hands the result of each piece of work to `show`. Work that yields is shown as it grows."""

    def __init__(self, show: Callable[[Any], None], status: Status, interval: float) -> None:
        self.show, self.status, self.interval = show, status, interval
        self.jobs: deque[Generator[None, None, None]] = deque()
        self.timer: asyncio.TimerHandle | None = None

    def start(self, work: Callable[[], Any]) -> None:
        """Do `work` after whatever is already under way."""
        self.status.begin()
        self.jobs.append(self._in_slices(work))
        self._come_back()

    def stop(self) -> None:
        """End the work under way, and drop any that is waiting."""
        if self.jobs:
            self.jobs[0].close()
            self.jobs.clear()
            self.status.say("Stopped.")

    def advance(self) -> None:
        """Do one slice. A kernel's event loop calls this until no job is left."""
        if not self.jobs:
            return
        try:
            next(self.jobs[0])
        except StopIteration:
            self.jobs.popleft()
            if not self.jobs and self.status.is_running:
                self.status.say("")
        except Exception as error:  # ipywidgets would only write it to a log that nobody reads
            self.jobs.clear()
            self.status.complain(error)
        self._come_back()

    def _come_back(self) -> None:
        if self.timer:
            self.timer.cancel()
        with suppress(RuntimeError):  # there is no event loop outside a kernel
            self.timer = asyncio.get_running_loop().call_later(PAUSE, self.advance)

    def _in_slices(self, work: Callable[[], Any]) -> Generator[None, None, None]:
        result = work()
        began = shown = time.monotonic()
        for data in result if isinstance(result, Iterator) else [result]:
            if (now := time.monotonic()) - began >= SLICE:
                if now - shown >= self.interval:
                    self.show(data)
                    shown = now
                try:
                    yield
                except GeneratorExit:  # stopped: what there is so far is still worth showing
                    break
                began = time.monotonic()
        self.show(data)
