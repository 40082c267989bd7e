"""What matplotlib's font can draw. A figure has no browser to find other fonts for it."""

from functools import cache

from matplotlib.font_manager import findfont, get_font

from decodelib.show.labels import escaped

FONT = "DejaVu Sans"  # it comes with matplotlib, and so is on every student's machine


@cache
def drawable_characters() -> frozenset[int]:
    return frozenset(get_font(findfont(FONT)).get_charmap())


def drawable(text: str) -> str:
    r"""A character that the font lacks becomes \u4e2d instead of an empty box."""
    known = drawable_characters()
    return "".join(c if c.isascii() or ord(c) in known else escaped(c) for c in text)
