"""Running text, wrapped to a fixed number of lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from decodelib.model.language_model import LanguageModel
from decodelib.show.canvas import WIDTH, Canvas
from decodelib.show.labels import columns, counted, shorten, visible
from decodelib.show.theme import BLUE, MONO_WIDTH, ORANGE, RED

LINE = 24
CELL = 16 * MONO_WIDTH


@dataclass(frozen=True)
class Span:
    """A run of text with one look."""

    text: str
    faint: bool = False
    struck: bool = False
    selected: bool = False  # boxed, and kept in view
    colour: str = BLUE
    level: float = 0.0  # 0 to 1: how high, and how dark, the shading behind it is


def wrap(spans: Sequence[Span], width: int) -> list[list[tuple[str, int]]]:
    """Lines of (character, span number), broken before a space where there is one."""
    lines: list[list[tuple[str, int]]] = [[]]
    used = space = 0
    for number, span in enumerate(spans):
        for character in visible(span.text):
            size = columns(character)
            while used + size > width:
                cut = space if space and character != " " else len(lines[-1])
                lines[-1:] = [lines[-1][:cut], lines[-1][cut:]]
                used, space = sum(columns(c) for c, _ in lines[-1]), 0
            if character in " ↵":
                space = len(lines[-1])
            lines[-1].append((character, number))
            used += size
    return lines[:1] + [line[1:] if line[0][0] == " " else line for line in lines[1:]]


def prose(
    canvas: Canvas,
    spans: Sequence[Span],
    top: int,
    lines: int,
    left: int = 8,
    width: int = WIDTH - 16,
) -> None:
    """Draw the last `lines` lines, or the ones around the selected span."""
    wrapped = wrap(spans, int(width / CELL) - 1)
    selected = [i for i, line in enumerate(wrapped) if any(spans[n].selected for _, n in line)]
    first = max(0, min([len(wrapped) - lines, *(i - lines // 2 for i in selected[:1])]))
    for row, line in enumerate(wrapped[first : first + lines]):
        x, y = float(left), top + LINE * row
        for number, run in groupby(line, key=lambda cell: cell[1]):
            span, text = spans[number], "".join(character for character, _ in run)
            length = columns(text) * CELL
            if span.level > 0.02:
                height = 22 * span.level
                canvas.rect(x, y + 23 - height, length - 1, height, span.colour, 0.55)
            if span.selected:
                canvas.rect(x, y + 1, length, 22, ORANGE, 0.25, ORANGE)
            canvas.text(x, y + 18, text, bold=span.selected, faint=span.faint, mono=True)
            if span.struck:
                canvas.line((x, y + 13), (x + length, y + 13), colour=RED, width=1.5)
            x += length
    if first > 0:
        canvas.text(left + width, top + 18, "↑", 14, "end", faint=True)
    if first + lines < len(wrapped):
        canvas.text(left + width, top + LINE * lines - 6, "↓", 14, "end", faint=True)


def prompt_span(lm: LanguageModel, ids: Sequence[int], width: int = 240) -> Span:
    """The end of a prompt, set faintly so that what follows it stands out."""
    text = lm.tokenizer.decode(ids[-width:])
    return Span(shorten(text[:-1] + "␣" if text.endswith(" ") else text, width, True), faint=True)


def prompt_note(lm: LanguageModel, ids: Sequence[int], cropped: int = 0) -> str:
    """What a student should know about this prompt, or nothing."""
    if cropped := max(cropped, lm.cropped(len(ids))):
        return f"Cropped: {counted(cropped, 'token')} fell out of the context."
    if lm.tokenizer.pieces[ids[-1]].endswith(b" "):
        return "Ends in a space: words bring their own, so expect oddities."
    return ""


def note(canvas: Canvas, text: str, y: int, left: int = 8) -> None:
    if text:
        canvas.rect(left, y - 13, 3, 17, ORANGE)
        canvas.text(left + 9, y, text, 13)


def heading(
    canvas: Canvas,
    lm: LanguageModel,
    ids: Sequence[int],
    top: int = 0,
    left: int = 8,
    width: int = WIDTH - 16,
) -> None:
    """The prompt on one line, and any note on it below. 40 high."""
    text = shorten(visible(prompt_span(lm, ids).text), int(width / CELL) - 5, keep_end=True)
    canvas.text(left, top + 17, text + " ___", bold=True, mono=True)
    note(canvas, prompt_note(lm, ids), top + 37, left)
