"""Each command, and each lesson from a cold kernel, beside the time that torch takes to import."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path

import nbformat
import numpy as np
import psutil
from nbclient import NotebookClient

from benchmarks.report import Row
from decodelib.measure.timing import race
from decodelib.teach.lessons import lesson_notebooks
from tools.browser import lab_server

YARDSTICK = "import torch"
COMMANDS = [
    "--help",
    "lab --copy-only",
    "doctor",
    "download --all",
    "download --to a",
    "homework b",
]


def python(*arguments: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, check=True)


def start_and_stop_lab() -> None:
    with tempfile.TemporaryDirectory() as folder, lab_server(Path(folder)):
        pass


def run_lesson(path: Path, peaks: dict[str, np.ndarray]) -> None:
    """Also note the kernel's largest size in MB: without the files that it maps, and with them."""
    peaks[path.stem] = np.zeros(2)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(NotebookClient(nbformat.read(path, 4), timeout=600).execute)
        while not wait([running], timeout=0.1).done:
            with suppress(psutil.Error):  # it has just ended
                for size in (each.memory_info() for each in psutil.Process().children()):
                    now = np.array([size.rss - size.shared, size.rss]) / 1e6
                    peaks[path.stem] = np.maximum(peaks[path.stem], now)
        running.result()


def rows() -> Iterator[Row]:
    jobs = {f"`{words}`": partial(python, "-m", "decodelib", *words.split()) for words in COMMANDS}
    jobs |= {"`lab`, started and stopped": start_and_stop_lab}
    peaks: dict[str, np.ndarray] = {}
    jobs |= {path.stem: partial(run_lesson, path, peaks) for path in lesson_notebooks()}
    times = race(jobs | {YARDSTICK: partial(python, "-c", YARDSTICK)}, repeats=1, warm_ups=0)
    for name in jobs:
        yield Row(name, times[name], YARDSTICK, times[YARDSTICK], unit="s", scale=1)
    for name, peak in peaks.items():
        yield Row(f"{name}, own memory", peak[:1], "its whole size", peak[1:], None, "MB", 1)
