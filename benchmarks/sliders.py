"""Key press to repaint in real JupyterLab, for every slider that redraws a lesson's view."""

from collections.abc import Iterator

import nbformat
import numpy as np
from playwright.sync_api import Locator, Page

from benchmarks.report import Row
from decodelib.teach.lessons import lesson_notebooks
from tools.browser import close_notebook, run_notebook, scratch_lab

PRESSES = 16
# The usual way to write it, with only the top 20 of the logits to work on.
BASELINE = """import matplotlib.pyplot as plt, torch
from ipywidgets import FloatSlider, interact
z = torch.linspace(0, -4, 20)
def chart(T):
    plt.bar([f"t{i}" for i in range(20)], (z / T).softmax(-1))
    plt.show()
interact(chart, T=FloatSlider(1, min=0.1, max=3, step=0.05));"""
ECHO = """from ipywidgets import HTML, FloatSlider, VBox
slider, html = FloatSlider(1, min=0.1, max=3, step=0.05), HTML("<svg></svg>")
slider.observe(lambda change: setattr(html, "value", f"<svg id='{change.new}'></svg>"), "value")
VBox([slider, html])"""
# Resolves once a new picture is in the page and the frame that holds it has been drawn.
WATCH = """box => { window.repainted = new Promise(resolve => {
    let pressed;
    const old = box.querySelector("svg, img");
    addEventListener("keydown", event => pressed = event.timeStamp, {once: true, capture: true});
    const observer = new MutationObserver(async () => {
        const picture = box.querySelector("svg, img");
        if (!picture || picture === old) return;
        observer.disconnect();
        await picture.decode?.();
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - pressed)));
    });
    observer.observe(box, {childList: true, subtree: true});
    setTimeout(() => resolve(null), 3000);
})}"""


def latencies(page: Page, box: Locator, handle: Locator) -> np.ndarray:
    box.evaluate("box => box.scrollIntoView({block: 'center'})")
    handle.focus()
    page.wait_for_timeout(300)
    at_end = float(handle.get_attribute("aria-valuenow")) == float(
        handle.get_attribute("aria-valuemax")
    )
    keys = ["ArrowLeft", "ArrowRight"] if at_end else ["ArrowRight", "ArrowLeft"]
    times = []
    for press in range(PRESSES + 2):
        box.evaluate(WATCH)
        page.keyboard.press(keys[press % 2])
        times.append(page.evaluate("window.repainted"))
        page.wait_for_timeout(60 + 7 * (press % 5))  # so as not to fall in step with the frames
    if None in times:
        raise RuntimeError("A key press did not change the picture.")
    return np.array(times[2:]) / 1000


def rows() -> Iterator[Row]:
    with scratch_lab() as (page, folder):
        for lesson in lesson_notebooks():
            # The references go in the lesson's own page, and are measured just before its sliders.
            notebook = nbformat.read(lesson, 4)
            notebook.cells += [nbformat.v4.new_code_cell(code) for code in (BASELINE, ECHO)]
            name = f"timed {lesson.name}"
            nbformat.write(notebook, folder / name)
            explorers = run_notebook(page, name)
            found = [
                (explorer, slider)
                for explorer in explorers.all()
                for slider in explorer.locator(".decodelib-controls .widget-slider").all()
            ]
            if found:
                page.locator(".jp-CodeCell").last.evaluate("cell => cell.scrollIntoView()")
                *_, chart, echo = page.locator(".jp-OutputArea-output > .widget-vbox").all()
                baseline, floor = (
                    latencies(page, box, box.locator(".noUi-handle")) for box in (chart, echo)
                )
                yield Row(
                    f"{lesson.name[:2]}: a slider that draws nothing", floor, "interact", baseline
                )
            for explorer, slider in found:
                times = latencies(page, explorer, slider.locator(".noUi-handle"))
                yield Row(
                    f"{lesson.name[:2]}: {slider.locator('label').inner_text()}",
                    times,
                    "interact",
                    baseline,
                    4,
                )
            close_notebook(page)
