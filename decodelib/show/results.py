"""Lesson 13's comparison: its progress bar, and its table beside the published one."""

from collections.abc import Callable, Mapping

import ipywidgets as widgets
from IPython.display import display

from decodelib.measure.comparison import Result
from decodelib.show.canvas import Canvas, Picture
from decodelib.show.controls import look
from decodelib.show.fonts import drawable
from decodelib.show.labels import shorten
from decodelib.show.theme import GREY

# Holtzman et al. (2020), "The Curious Case of Neural Text Degeneration", Table 1: perplexity,
# repetition % and Self-BLEU4, for GPT-2 Large on 5,000 WebText passages. Their beam width was 16.
PUBLISHED = {
    "people": (12.38, 0.28, 0.31),
    "greedy": (1.50, 73.66, 0.50),
    "beam": (1.48, 28.94, 0.44),
    "pure sampling": (22.73, 0.22, 0.28),
    "T = 0.9": (10.25, 0.66, 0.35),
    "k = 40": (6.88, 0.78, 0.39),
    "k = 40, T = 0.7": (3.48, 8.86, 0.44),
    "p = 0.95": (13.13, 0.36, 0.32),
}


def progress_bar() -> Callable[[str, float], None]:
    """Show a bar, and return the function that moves it."""
    bar = widgets.FloatProgress(max=1, **look("Starting", 600))
    bundle = bar._repr_mimebundle_()
    del bundle["text/plain"]  # a saved notebook should keep nothing of it
    display(bundle, raw=True)

    def update(name: str, share: float) -> None:
        bar.description, bar.value = name, share

    return update


def results_table(results: Mapping[str, Result]) -> Picture:
    canvas = Canvas(
        62 + 27 * len(results), "Table: our scores with 95% intervals, and the published ones"
    )
    canvas.text(150, 16, "Ours, with 95% intervals", 15, bold=True)
    canvas.text(632, 16, "Holtzman et al.", 15, bold=True)
    for x, title in ((150, "perplexity"), (330, "repetition %"), (480, "diversity %")):
        canvas.text(x, 40, title, 14, faint=True)
    for x, title in ((698, "perplexity"), (770, "loops %"), (856, "Self-BLEU")):
        canvas.text(x, 40, title, 13, "end", faint=True)
    canvas.line((4, 48), (856, 48), colour=GREY)
    canvas.line((622, 2), (622, canvas.height - 4), colour=GREY)
    for i, (name, result) in enumerate(results.items()):
        y = 70 + 27 * i
        canvas.text(4, y, shorten(drawable(name), 17), 15, bold=name == "people")
        for x, (value, low, high), scale, digits in (
            (150, result.perplexity, 1, int(result.perplexity.value < 100)),
            (330, result.repetition, 100, 0),
            (480, result.diversity, 100, 0),
        ):
            number, *ends = (f"{scale * v:.{digits}f}" for v in (value, low, high))
            canvas.text(x + 38, y, number, 15, "end", bold=True)
            canvas.text(x + 48, y, " to ".join(ends), 14, faint=True)
        for x, published in zip((698, 770, 856), PUBLISHED.get(name, ()), strict=False):
            canvas.text(x, y, f"{published:.2f}", 15, "end")
    return Picture.of_svg(canvas.svg(), canvas.description)
