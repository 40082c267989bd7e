"""Build the course as static HTML: python -m tools.build_site FOLDER"""

import itertools
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from jinja2 import Environment, FileSystemLoader
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from pygments.formatters import HtmlFormatter

import decodelib as dl
from decodelib.show.canvas import WIDTH
from decodelib.show.controls import FLAT
from decodelib.show.explorer import Explorer
from decodelib.show.explorers import filters, repetition, temperature
from decodelib.teach.lessons import lesson_notebooks

ASSETS = Path(__file__).with_name("site")
TEMPLATES = Environment(loader=FileSystemLoader(ASSETS), autoescape=True)


@dataclass(frozen=True)
class Grid:
    """The settings at which an explorer is drawn ahead of time."""

    make: Callable[[dl.LanguageModel, str], Explorer]
    prompts: list[str]
    values: dict[str, list[Any]]


PROMPTS = [FLAT, "The cat sat on the"]
GRIDS = {  # by the code of the cell whose picture it replaces
    "temperature_explorer(lm)": Grid(
        temperature.temperature_explorer,
        [*PROMPTS, "Thank you very"],
        {"temperature": [n / 10 for n in range(31)]},
    ),
    "filters_explorer(lm)": Grid(
        lambda lm, prompt: filters.filters_explorer(lm, second=prompt),
        PROMPTS,
        {
            "temperature": [0.5, 1.0, 1.5, 2.0],
            "top_k": [1, 3, 10, 50, 500, 0],
            "top_p": [0.3, 0.5, 0.7, 0.9, 0.95, 1.0],
            "order": [("temperature", "top_k", "top_p"), ("top_k", "top_p", "temperature")],
        },
    ),
    "penalty_explorer(lm)": Grid(
        repetition.penalty_explorer,
        [repetition.LOOPING, "I moved to New York last year. I love living in New"],
        {
            "repetition": [1.0, 1.03, 1.06, 1.1, 1.2, 1.3, 1.5],
            "frequency": [0.0, 1.0, 2.0, 4.0],
            "presence": [0.0, 2.0, 4.0],
            "ngram": [0, 2],
            "centred": [False, True],
        },
    ),
}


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


def caption(control: Any, value: Any) -> str:
    """A value as its widget would show it."""
    if hasattr(control, "options"):
        return next(name for name, option in control.options if option == value)
    return ("no", "yes")[value] if isinstance(value, bool) else f"{value:g}"


def frames(lm: dl.LanguageModel, grid: Grid, folder: Path) -> str:
    """Save the view at every point of the grid, and return the controls that choose among them."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, prompt in enumerate(grid.prompts):
        explorer = grid.make(lm, prompt)
        start = {name: control.value for name, control in explorer.controls.items()}
        for point in itertools.product(*map(enumerate, grid.values.values())):
            indices, values = zip(*point, strict=True)
            svg = explorer.view(
                explorer.data, **start | dict(zip(grid.values, values, strict=True))
            )
            name = "-".join(map(str, (number, *indices)))
            (folder / f"{name}.svg").write_text(
                svg.replace("<svg ", f'<svg width="{WIDTH}" '), "utf-8"
            )

    controls = [{"label": "Prompt", "captions": grid.prompts, "start": 0, "slider": False}]
    for name, values in grid.values.items():
        control = explorer.controls[name]
        controls.append(
            {
                "label": control.description,
                "captions": [caption(control, value) for value in values],
                "start": values.index(start[name]),
                "slider": hasattr(control, "readout"),
            }
        )
    panel = TEMPLATES.get_template("frames.html")
    return panel.render(folder=f"frames/{folder.name}", controls=controls, title=explorer.title)


def build(site: Path) -> None:
    site.mkdir(parents=True, exist_ok=True)
    for name in ("site.css", "frames.js"):
        shutil.copyfile(ASSETS / name, site / name)
    (site / "code.css").write_text(HtmlFormatter().get_style_defs(".highlight"), "utf-8")
    lm = dl.load("gpt2")
    exporter = Exporter(template_name="classic", template_file="base.html.j2")
    exporter.exclude_input_prompt = exporter.exclude_output_prompt = True

    lessons = []
    for path in lesson_notebooks():
        notebook = nbformat.read(path, 4)
        for cell in notebook.cells:
            if grid := GRIDS.get(cell.source):
                html = frames(lm, grid, site / "frames" / path.stem)
                cell.outputs = [nbformat.v4.new_output("display_data", {"text/html": html})]
        title, question = notebook.cells[0].source.split("\n\n")[:2]
        body, _ = exporter.from_notebook_node(notebook)
        lessons.append(
            {
                "href": f"{path.stem}.html",
                "title": title[2:],
                "question": question.strip("*"),
                "body": body,
            }
        )

    page = TEMPLATES.get_template("page.html")
    (site / "index.html").write_text(page.render(lessons=lessons), "utf-8")
    for number, lesson in enumerate(lessons):
        html = page.render(
            lessons=lessons, lesson=lesson, following=lessons[number + 1 : number + 2]
        )
        (site / lesson["href"]).write_text(html, "utf-8")


if __name__ == "__main__":
    build(Path(sys.argv[1]))
    print(f"Open {Path(sys.argv[1], 'index.html')}")
