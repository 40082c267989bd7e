"""Build notebooks/*.ipynb from notebooks/src, and run them. Arguments pick lessons: 03 04."""

import base64
import io
import sys
import time
from pathlib import Path

import nbformat
from PIL import Image
from playwright.sync_api import Page

from decodelib.publish.editions import lesson
from decodelib.publish.running import drop_widgets, execute
from decodelib.publish.sources import find_sources
from decodelib.show.picture import WIDTH
from decodelib.teach.lessons import LESSONS, SOURCES
from tools.browser import browser_page

PAGE_STYLE = "<style>body { margin: 0 } .not-live { display: none !important }</style>"


def photograph(page: Page, html: str) -> str:
    """A PNG in base64. GitHub strips the styles from a notebook's HTML, so it gets pictures."""
    page.set_content(f"<!doctype html>{PAGE_STYLE}{html}")
    pixels = Image.open(io.BytesIO(page.locator(".decodelib-view").screenshot())).convert("RGB")
    small = io.BytesIO()
    pixels.quantize(64, Image.Quantize.MAXCOVERAGE).save(small, "png", optimize=True)
    return base64.b64encode(small.getvalue()).decode()


def build(source: Path) -> None:
    notebook = drop_widgets(execute(lesson(source, "student"), source))
    with browser_page(WIDTH, sharpness=1.6) as page:
        for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
            for output in cell.outputs:
                if html := output.get("data", {}).pop("text/html", None):
                    output.data["image/png"] = output.data.get("image/png") or photograph(
                        page, html
                    )
                    output.metadata["image/png"] = {
                        "width": WIDTH,
                        "alt": output.data["text/plain"],
                    }
    path = LESSONS / source.relative_to(SOURCES).with_suffix(".ipynb")
    path.parent.mkdir(exist_ok=True)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in find_sources(SOURCES, sys.argv[1:]):
        started = time.perf_counter()
        build(path)
        print(f"{path.stem}: {time.perf_counter() - started:.0f} s", flush=True)
