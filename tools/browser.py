"""Real JupyterLab in a headless Chromium, for the tests and the benchmarks."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import Locator, Page, expect, sync_playwright

from tools.delay import Link

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
KERNEL_IS_UP = """window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel
    ?.connectionStatus === 'connected'"""
PROMPT_LABELS = re.compile("^(Prompt|Left|Right|Original|Edited|One|You)$")
# Clicks, and resolves with the seconds until the explorer has begun to run and has ended.
TIMED_CLICK = """(button, screen) => new Promise(resolve => {
    const started = performance.now();
    let seen = false;
    new MutationObserver((changes, observer) => {
        seen ||= changes.some(change => change.oldValue === "running");
        if (!seen || screen.dataset.state === "running") return;
        observer.disconnect();
        requestAnimationFrame(() => resolve((performance.now() - started) / 1000));
    }).observe(screen, {attributeFilter: ["data-state"], attributeOldValue: true});
    button.click();
})"""


def chromium() -> str | None:
    """The browser named in DECODELIB_CHROMIUM, or one on the PATH."""
    names = [os.environ.get("DECODELIB_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, (shutil.which(name) for name in names if name)), None)


@contextmanager
def browser_page(width: int = 1280, height: int = 720, sharpness: float = 1) -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=QUIET)
        page = browser.new_page(
            viewport={"width": width, "height": height}, device_scale_factor=sharpness
        )
        page.set_default_timeout(120_000)
        yield page
        browser.close()


@contextmanager
def lab_server(
    folder: Path, command: Sequence[str] = (sys.executable, "-m", "decodelib"), *more_options: str
) -> Iterator[dict[str, str]]:
    """Run `decodelib lab` on a folder, with settings of its own. Yields its url and token."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {
            "JUPYTER_DATA_DIR": f"{scratch}/data",
            "JUPYTER_RUNTIME_DIR": f"{scratch}/runtime",
            "JUPYTERLAB_SETTINGS_DIR": f"{scratch}/settings",
            "JUPYTERLAB_WORKSPACES_DIR": f"{scratch}/workspaces",
        }
        options = ["--no-browser", "--port=0", "--LabApp.expose_app_in_browser=True"]
        log = Path(scratch, "log")
        with log.open("w") as output:
            server = subprocess.Popen(
                [*command, "lab", str(folder), "--", *options, *more_options],
                env=environment,
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            deadline = time.monotonic() + 120
            while "token=" not in log.read_text():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")
                time.sleep(0.2)
            info = next(Path(scratch, "runtime").glob("jpserver-*.json"))
            yield json.loads(info.read_text()) | {"log": log.read_text(), "log_file": str(log)}
        finally:
            server.terminate()
            server.wait(60)


def command(page: Page, name: str, **arguments: object) -> None:
    script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
    page.evaluate(script, [name, arguments])


def open_lab(page: Page, server: dict[str, str]) -> None:
    """Follow the printed link, and wait for the lesson that it opens."""
    page.goto(f"{server['url']}?token={server['token']}")
    page.wait_for_function(KERNEL_IS_UP)


@contextmanager
def scratch_lab() -> Iterator[tuple[Page, Path, Link]]:
    """JupyterLab with nothing open, its temporary folder of lessons, and its link to the server."""
    with (
        tempfile.TemporaryDirectory() as folder,
        lab_server(Path(folder)) as server,
        closing(Link(int(server["port"]))) as link,
        browser_page() as page,
    ):
        open_lab(page, server | {"url": f"http://127.0.0.1:{link.port}/"})
        close_notebook(page)
        yield page, Path(folder), link


def current_notebook(page: Page) -> Locator:
    return page.locator(f"[id='{page.evaluate('jupyterapp.shell.currentWidget.id')}']")


def run_notebook(page: Page, name: str) -> Locator:
    """Open a notebook and run it all. Returns its explorers."""
    command(page, "docmanager:open", path=name)
    page.wait_for_function(KERNEL_IS_UP)
    command(page, "notebook:run-all-cells")
    notebook = current_notebook(page)
    errors = notebook.locator("[data-mime-type='application/vnd.jupyter.stderr']")
    if errors.count():
        raise RuntimeError(errors.first.inner_text())
    page.wait_for_timeout(500)  # widgets are drawn just after their cells finish
    return notebook.locator(".decodelib")


def close_notebook(page: Page) -> None:
    page.evaluate("jupyterapp.shell.currentWidget.dispose()")


def slider(explorer: Locator, description: str) -> Locator:
    """The handle of the slider with this label. It takes arrow keys."""
    return explorer.locator(f"[role=slider][aria-label='{description}']")


def settle(explorer: Locator) -> None:
    """Wait for any run that the last move began."""
    explorer.page.wait_for_timeout(250)
    expect(explorer.locator(".decodelib-status")).not_to_contain_text("Running…", timeout=120_000)


def type_prompt(explorer: Locator, prompt: str) -> None:
    """Put this text in each of an explorer's prompt boxes."""
    explorer.evaluate("box => box.scrollIntoView({block: 'center'})")
    for box in explorer.get_by_role("textbox", name=PROMPT_LABELS).all():
        box.fill(prompt)
        box.blur()
        settle(explorer)


def press(explorer: Locator, name: str) -> float:
    """Press a button, and return the seconds that its work took."""
    button = explorer.get_by_role("button", name=name, exact=True)
    return button.evaluate(TIMED_CLICK, explorer.locator(".decodelib-screen").element_handle())
