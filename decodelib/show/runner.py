"""Runs the model beside the kernel's own thread, which stays free for sliders and for Stop."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch

from decodelib.show.status import Status

WORKER = ThreadPoolExecutor(1, "explorer", torch.set_num_threads, (torch.get_num_threads(),))
# Seconds between repaints. Each takes a core from the model, so one for every token would halve its
# speed on two cores. A view of timings repaints seldom, or it would be timing the browser.
OFTEN, SELDOM = 0.15, 1.0


class Runner:
    """Hands the result of each piece of work to `show`. Work that yields is shown as it grows."""

    def __init__(self, show: Callable[[Any], None], status: Status, interval: float) -> None:
        self.show, self.status, self.interval = show, status, interval
        self.job: Future[None] | None = None
        self.stopped = threading.Event()

    def start(self, work: Callable[[], Any]) -> None:
        """Do `work` after whatever is already under way."""
        if self.stopped.is_set():
            self.stopped = threading.Event()
        self.status.begin()
        self.job = WORKER.submit(self._work, work, self.stopped)

    def stop(self) -> None:
        """End the work under way at its next step, and drop any that is waiting."""
        self.stopped.set()

    def wait(self) -> None:
        if self.job:
            self.job.result()

    def _work(self, work: Callable[[], Any], stopped: threading.Event) -> None:
        try:
            if not stopped.is_set():
                self.status.begin()
                result = work()
                self.show(self._follow(result, stopped) if isinstance(result, Iterator) else result)
        except Exception as error:  # ipywidgets would only write it to a log that nobody reads
            self.status.complain(error)
        else:
            if self.status.is_running:
                self.status.say("Stopped." if stopped.is_set() else "")

    def _follow(self, growing: Iterator[Any], stopped: threading.Event) -> Any:
        """Show some of the results on the way, and return the last."""
        shown_at = time.monotonic()
        for data in growing:
            if stopped.is_set():
                break
            if time.monotonic() - shown_at >= self.interval:
                self.show(data)
                shown_at = time.monotonic()
        return data
