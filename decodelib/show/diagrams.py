"""The course's two drawings: the decoding loop, and one transformer block."""

from decodelib.show.picture import WIDTH, Picture, figure
from decodelib.show.theme import BLUE, GREY, ORANGE
from decodelib.show.views.html import Content, Html, join, tag

Point = tuple[float, float]


def text(x: float, y: float, words: str, size: int, weight: str = "normal") -> Html:
    return tag("text", words, x=x, y=y, font_size=size, font_weight=weight)


def box(x: int, y: int, width: int, title: str, detail: str, colour: str) -> Html:
    return join(
        tag("rect", x=x, y=y, width=width, height=62, fill=colour, fill_opacity=0.2, stroke=colour),
        text(x + width / 2, y + 26, title, 17, "bold"),
        text(x + width / 2, y + 49, detail, 14),
    )


def line(*points: Point) -> Html:
    path = " ".join(f"{x},{y}" for x, y in points)
    return tag("polyline", points=path, fill="none", stroke="black", stroke_width=2)


def arrow(*points: Point) -> Html:
    """A path of level and upright lines, with a head at its last point."""
    (x0, y0), (x, y) = points[-2:]
    dx, dy = 7 * ((x > x0) - (x < x0)), 7 * ((y > y0) - (y < y0))
    return join(line(*points), line((x - dx - dy, y - dy - dx), (x, y), (x - dx + dy, y - dy + dx)))


def diagram(shapes: Content, height: int, description: str) -> Picture:
    svg = tag(
        "svg",
        shapes,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {WIDTH} {height}",
        font_family="Helvetica, Arial, sans-serif",
        text_anchor="middle",
    )
    return Picture(figure(svg.encode(), "svg+xml", description), description)


def loop_diagram() -> Picture:
    stages = [
        ("tokens", "the text so far", "lesson 00", GREY),
        ("model", "GPT-2", "lessons 01, 06", GREY),
        ("logits", "a score per token", "lesson 02", GREY),
        ("rules", "reshape the scores", "lessons 03 to 05", BLUE),
        ("draw", "pick one token", "lesson 03", ORANGE),
    ]
    shapes = [
        arrow((780, 100), (780, 140), (80, 140), (80, 102)),
        text(430, 166, "add the token to the text, and go round again", 16),
    ]
    for i, (title, detail, lessons, colour) in enumerate(stages):
        x = 10 + 175 * i
        shapes += [text(x + 70, 24, lessons, 14), box(x, 36, 140, title, detail, colour)]
        if i:
            shapes.append(arrow((x - 32, 67), (x - 4, 67)))
    return diagram(shapes, 185, "Diagram: tokens, model, logits, rules, draw, and back to tokens")


def block_diagram() -> Picture:
    shapes = [
        text(14, 46, "x", 20, "bold"),
        text(230, 24, "the residual stream: one vector per position", 14),
        arrow((817, 40), (852, 40)),
    ]
    parts = [("attention", "mixes positions", ORANGE), ("MLP", "each position alone", BLUE)]
    for i, (title, detail, colour) in enumerate(parts):
        x = 28 + 395 * i
        shapes += [
            arrow((x, 40), (x + 362, 40)),
            arrow((x + 16, 40), (x + 16, 140), (x + 40, 140)),
            box(x + 44, 109, 124, "LayerNorm", "rescales", GREY),
            arrow((x + 171, 140), (x + 195, 140)),
            box(x + 199, 109, 152, title, detail, colour),
            arrow((x + 354, 140), (x + 380, 140), (x + 380, 58)),
            tag("circle", cx=x + 380, cy=40, r=14, fill="none", stroke="black", stroke_width=2),
            text(x + 380, 47, "+", 20, "bold"),
        ]
    return diagram(shapes, 200, "Diagram: attention and the MLP each add to the residual stream")
