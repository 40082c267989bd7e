"""One meaning for each colour, in every lesson. All read on white and on near-black."""

from pathlib import Path

BLUE = "#3d8bd9"  # what the rules leave; the main series
ORANGE = "#e0861a"  # the token in hand
GREY = "#8a8a8a"  # the model before any rule; what was left behind
GREEN = "#2a9d6f"  # accepted, finished
RED = "#dd5555"  # removed, rejected
PURPLE = "#9a72cf"
SERIES = [BLUE, ORANGE, GREEN, PURPLE, RED, GREY]
MARKERS = ["o", "s", "^", "D", "v", "P"]  # so that no series relies on its colour alone


def style_sheet(*names: str) -> str:
    """The named files of styles/, with these colours as CSS variables."""
    colours = (
        f"--blue: {BLUE}; --orange: {ORANGE}; --grey: {GREY}; "
        f"--green: {GREEN}; --red: {RED}; --purple: {PURPLE};"
    )
    folder = Path(__file__).with_name("styles")
    sheets = [(folder / f"{name}.css").read_text("utf-8") for name in names]
    return "\n".join([f".decodelib, .decodelib-view {{ {colours} }}", *sheets])
