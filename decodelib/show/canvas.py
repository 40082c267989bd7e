"""A few SVG shapes, and the same drawing as a PNG for readers with no kernel."""

import io
from html import escape
from typing import Any

import resvg_py
from PIL import Image

from decodelib.show.fonts import FONT_FILES
from decodelib.show.labels import columns, visible
from decodelib.show.theme import GREY, INK, MONO, MONO_WIDTH, SANS

WIDTH = 860
SHARPNESS = 1.6  # PNG pixels for each SVG unit


class Canvas:
    """Collects shapes. All text is escaped here, so no view can turn a token into markup."""

    def __init__(self, height: int, description: str) -> None:
        self.height, self.description = height, description
        self.shapes: list[str] = []

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: int = 16,
        anchor: str = "start",
        bold: bool = False,
        faint: bool = False,
        mono: bool = False,
        colour: str = INK,
    ) -> None:
        """Write with the baseline at y. Fixed-width text is fitted to its columns in any font."""
        text = visible(text)
        style = f' font-size="{size}"' * (size != 16) + f' fill="{colour}"' * (colour != INK)
        style += f' text-anchor="{anchor}"' * (anchor != "start")
        style += ' font-weight="bold"' * bold + ' fill-opacity=".68"' * faint
        if mono:
            style += f' font-family="{MONO}"'
            if not text.isascii():
                length = columns(text) * size * MONO_WIDTH
                style += f' textLength="{length:.0f}" lengthAdjust="spacingAndGlyphs"'
        content = escape(text, quote=False).replace(" ", "\N{NO-BREAK SPACE}" if mono else " ")
        self.shapes.append(f'<text x="{x:.1f}" y="{y:.0f}"{style}>{content}</text>')

    def rect(
        self,
        x: float,
        y: float,
        width: float,
        height: float,
        fill: str = "none",
        opacity: float = 1.0,
        outline: str | None = None,
        dashed: bool = False,
    ) -> None:
        style = f' fill-opacity="{opacity:.2f}"' * (opacity != 1)
        style += f' stroke="{outline}" stroke-width="1.5"' * (outline is not None)
        style += ' stroke-dasharray="4 3"' * dashed
        box = f'x="{x:.1f}" y="{y:.1f}" width="{max(width, 0):.1f}" height="{max(height, 0):.1f}"'
        self.shapes.append(f'<rect {box} fill="{fill}"{style}/>')

    def line(
        self,
        *points: tuple[float, float],
        colour: str = GREY,
        width: float = 1.0,
        dashed: bool = False,
    ) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        style = f'stroke="{colour}" stroke-width="{width:g}"' + ' stroke-dasharray="4 3"' * dashed
        self.shapes.append(f'<polyline points="{path}" fill="none" {style}/>')

    def svg(self) -> str:
        """The class keeps a page's maths typesetter away from tokens such as $$."""
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {self.height}" '
            f'role="img" aria-label="{escape(visible(self.description))}" class="mathjax_ignore" '
            f'font-family="{SANS}" font-size="16" fill="{INK}">{"".join(self.shapes)}</svg>'
        )


class Picture:
    """A still image in a notebook."""

    def __init__(self, png: bytes, description: str) -> None:
        self.description = description
        image = Image.open(io.BytesIO(png)).convert("RGB")
        self.width = round(image.width / SHARPNESS)
        buffer = io.BytesIO()
        image.quantize(128, Image.Quantize.MAXCOVERAGE).save(buffer, "png")  # a third of the size
        self.png = buffer.getvalue()

    @classmethod
    def of_svg(cls, svg: str, description: str) -> "Picture":
        png = resvg_py.svg_to_bytes(
            svg,
            width=round(WIDTH * SHARPNESS),
            background="white",
            skip_system_fonts=True,
            font_files=FONT_FILES,
        )
        return cls(bytes(png), description)

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data = {"image/png": self.png, "text/plain": self.description}
        return data, {"image/png": {"width": self.width, "alt": self.description}}
