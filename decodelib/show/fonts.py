"""The fonts for PNGs, which have no browser to find others for them."""

from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font

# These come with matplotlib, and so are on every student's machine.
FONT_FILES = [
    str(Path(matplotlib.get_data_path(), "fonts", "ttf", f"DejaVuSans{face}.ttf"))
    for face in ("Mono", "Mono-Bold", "", "-Bold")
]


@cache
def drawable_characters() -> frozenset[int]:
    return frozenset(FT2Font(FONT_FILES[0]).get_charmap())


def escaped(character: str) -> str:
    return character.encode("unicode_escape").decode()


def drawable(text: str) -> str:
    r"""A character that the font lacks becomes \u4e2d instead of an empty box."""
    known = drawable_characters()
    return "".join(c if c.isascii() or ord(c) in known else escaped(c) for c in text)
