"""Build notebooks/*.ipynb from notebooks/src, and run them. Arguments pick lessons: 03 04."""

import base64
import io
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from PIL import Image
from playwright.sync_api import Page

from decodelib.show.live.explorer import WIDGET_VIEW
from decodelib.show.picture import WIDTH
from decodelib.teach.editions import METADATA, lesson
from decodelib.teach.lessons import LESSONS, lesson_sources
from tools.browser import browser_page

PAGE_STYLE = "<style>body { margin: 0 } .not-live { display: none !important }</style>"


def chosen_sources(numbers: Sequence[str]) -> list[Path]:
    return [path for path in lesson_sources() if path.name.startswith(tuple(numbers) or "")]


def execute(notebook: NotebookNode) -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
        NotebookClient(notebook, timeout=600, **options).execute(cwd=folder)


def is_only_a_widget(output: NotebookNode) -> bool:
    return "data" in output and set(output.data) <= {WIDGET_VIEW}


def photograph(page: Page, html: str) -> str:
    """A PNG in base64. GitHub strips the styles from a notebook's HTML, so it gets pictures."""
    page.set_content(f"<!doctype html>{PAGE_STYLE}{html}")
    pixels = Image.open(io.BytesIO(page.locator(".decodelib-view").screenshot())).convert("RGB")
    small = io.BytesIO()
    pixels.quantize(64, Image.Quantize.MAXCOVERAGE).save(small, "png", optimize=True)
    return base64.b64encode(small.getvalue()).decode()


def build(source: Path) -> None:
    notebook = lesson(source, "student")
    execute(notebook)
    notebook.metadata = nbformat.from_dict(METADATA)  # without this machine's versions
    with browser_page(WIDTH, sharpness=1.6) as page:
        for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
            # With no kernel a widget shows only an error. Its picture stays in its place.
            cell.outputs = [o for o in cell.outputs if not is_only_a_widget(o)]
            for output in cell.outputs:
                if html := output.get("data", {}).pop("text/html", None):
                    output.data["image/png"] = output.data.get("image/png") or photograph(
                        page, html
                    )
                    output.metadata["image/png"] = {
                        "width": WIDTH,
                        "alt": output.data["text/plain"],
                    }
    nbformat.write(notebook, LESSONS / f"{source.stem}.ipynb")


if __name__ == "__main__":
    for path in chosen_sources(sys.argv[1:]):
        started = time.perf_counter()
        build(path)
        print(f"{path.stem}: {time.perf_counter() - started:.0f} s", flush=True)
