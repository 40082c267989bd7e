"""Every button in real JupyterLab, from the click to the last repaint, on two new prompts."""

from collections.abc import Iterator

import numpy as np
from playwright.sync_api import Locator

from benchmarks.report import Row
from decodelib.measure.passages import python_manual
from decodelib.teach.lessons import lesson_notebooks
from tools.browser import (
    close_notebook,
    press,
    run_notebook,
    scratch_lab,
    type_prompt,
)

REPEATS = 2
WORDS = python_manual()[30_000:].split()[1:]
PROMPTS = [" ".join(WORDS[:count]) for count in (10, 100)]


def seconds(explorer: Locator, prompt: str, buttons: list[str]) -> np.ndarray:
    """(buttons, repeats). The buttons take turns, so that Rewind has something to take back."""
    runs = []
    for _ in range(REPEATS):
        type_prompt(explorer, prompt)  # every time, since the chat empties its box
        runs.append([press(explorer, name) for name in buttons])
    return np.array(runs).T


def rows() -> Iterator[Row]:
    with scratch_lab() as (page, *_):
        for lesson in lesson_notebooks():
            for explorer in run_notebook(page, lesson.name).all():
                buttons = explorer.locator("button.widget-button").all_text_contents()
                if buttons := [name for name in buttons if name not in ("Stop", "↑", "✕")]:
                    title = explorer.locator(".decodelib-view").get_attribute("aria-label")
                    usual, large = (seconds(explorer, prompt, buttons) for prompt in PROMPTS)
                    for name, small, big in zip(buttons, usual, large, strict=True):
                        yield Row(f"{lesson.name[:2]} {name}: {title}", small, "100 words", big)
            close_notebook(page)
