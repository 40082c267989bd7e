"""Run the lessons, and save them as static HTML: python -m tools.build_site FOLDER [03 04]"""

import json
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat
from jinja2 import Environment, FileSystemLoader
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from decodelib.show.live.explorer import WIDGET_VIEW
from decodelib.show.live.screen import script
from decodelib.show.theme import style_sheet
from decodelib.teach.editions import lesson
from tools.build_notebooks import chosen_sources, execute, is_only_a_widget

ASSETS = Path(__file__).with_name("site")
TEMPLATES = Environment(loader=FileSystemLoader(ASSETS), autoescape=True)
MAX_PAGE_BYTES = 2_900_000  # of a page and its frames: 3 MB with the styles and the script
EXPORT = """import sys
sys.path.insert(0, {root!r})
from tools.site_frames import export_all
export_all({path!r})"""


class Renderer(IPythonRenderer):
    """Maths as MathML, which browsers draw with no script, and links between pages."""

    def inline_math(self, body: str) -> str:
        return convert(body)

    def block_math(self, body: str) -> str:
        return convert(body, display="block")

    def link(self, text: str, url: str, title: str | None = None) -> str:
        return super().link(text, re.sub(r"\.ipynb$", ".html", url), title)


class Exporter(HTMLExporter):
    def markdown2html(self, source: str) -> str:
        renderer = Renderer(escape=False, exclude_anchor_links=True)
        return MarkdownWithMath(renderer=renderer).render(source)


def run_lesson(source: Path) -> tuple[NotebookNode, dict[str, Any]]:
    """The notebook with its outputs, and each explorer's frames under the id of its widget."""
    notebook = lesson(source, "student")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frames.json")
        last = EXPORT.format(root=str(ASSETS.parents[1]), path=str(path))
        notebook.cells.append(nbformat.v4.new_code_cell(last))
        execute(notebook)
        notebook.cells.pop()
        return notebook, json.loads(path.read_text("utf-8"))


def place_explorers(
    notebook: NotebookNode, explorers: dict[str, Any], site: Path, stem: str
) -> None:
    """Put working controls and frames where each widget and its saved picture stood."""
    numbers = {model_id: number for number, model_id in enumerate(explorers)}
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        for widget, picture in zip(cell.outputs, cell.outputs[1:], strict=False):
            model_id = widget.get("data", {}).get(WIDGET_VIEW, {}).get("model_id")
            if explorer := explorers.get(model_id):
                name = f"{stem}-{numbers[model_id]}"
                call = f'bringToLife("{name}", "{explorer["frames"]}");'
                (site / "frames" / f"{name}.js").write_text(call, "utf-8")
                html = TEMPLATES.get_template("explorer.html").render(id=name, **explorer)
                picture.data = {"text/html": html}
        cell.outputs = [output for output in cell.outputs if not is_only_a_widget(output)]


def body_of(notebook: NotebookNode) -> str:
    """The cells as HTML. The output that answers a Predict is folded, under its code."""
    exporter = Exporter(template_name="classic", template_file="base.html.j2")
    exporter.exclude_input_prompt = exporter.exclude_output_prompt = True

    def html(cell: NotebookNode, **leave_out: bool) -> str:
        exporter.exclude_input = leave_out.get("code", False)
        exporter.exclude_output = leave_out.get("output", False)
        alone = nbformat.v4.new_notebook(cells=[cell], metadata=notebook.metadata)
        # The page has the styles that each picture carries with it.
        return re.sub(r"(?s)<style>.*?</style>", "", exporter.from_notebook_node(alone)[0])

    parts = []
    for cell in notebook.cells:
        if cell.metadata.pop("jupyter", {}).get("outputs_hidden"):
            summary = "<summary>Predict, then show the output</summary>"
            parts += [
                html(cell, output=True),
                f'<details class="answer">{summary}{html(cell, code=True)}</details>',
            ]
        else:
            parts.append(html(cell))
    return "".join(parts)


def write_assets(site: Path) -> None:
    (site / "frames").mkdir(parents=True, exist_ok=True)
    own = {kind: (ASSETS / f"site.{kind}").read_text("utf-8") for kind in ("css", "js")}
    (site / "site.css").write_text(own["css"] + style_sheet("views", "lessons"), "utf-8")
    (site / "site.js").write_text(script("frames") + own["js"], "utf-8")
    (site / "code.css").write_text(HtmlFormatter().get_style_defs(".highlight"), "utf-8")


def build(site: Path, numbers: Sequence[str] = ()) -> None:
    write_assets(site)
    lessons = []
    for source in chosen_sources(numbers):
        notebook, explorers = run_lesson(source)
        place_explorers(notebook, explorers, site, source.stem)
        title, question = notebook.cells[0].source.split("\n\n")[:2]
        heading = {
            "href": f"{source.stem}.html",
            "title": title[2:],
            "question": question.strip("*"),
        }
        lessons.append(heading | {"body": body_of(notebook)})
        size = sum(path.stat().st_size for path in site.glob(f"frames/{source.stem}-*"))
        if (size := size + len(lessons[-1]["body"].encode())) > MAX_PAGE_BYTES:
            raise ValueError(
                f"{source.stem} takes {size:,} bytes. Give its sliders fewer landmarks."
            )
        print(f"{source.stem}: {size / 1e6:.1f} MB", flush=True)

    page = TEMPLATES.get_template("page.html")
    (site / "index.html").write_text(page.render(lessons=lessons), "utf-8")
    for number, each in enumerate(lessons):
        html = page.render(lessons=lessons, lesson=each, following=lessons[number + 1 : number + 2])
        (site / each["href"]).write_text(html, "utf-8")


if __name__ == "__main__":
    build(Path(sys.argv[1]), sys.argv[2:])
    print(f"Open {Path(sys.argv[1], 'index.html')}")
