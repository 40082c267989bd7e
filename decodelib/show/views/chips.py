"""Tokens in boxes, a row at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from decodelib.model.tokenizer import Tokenizer
from decodelib.show.canvas import WIDTH, Canvas
from decodelib.show.labels import columns, label, shorten
from decodelib.show.theme import BLUE, GREY, INK, MONO_WIDTH, ORANGE


class Chip(NamedTuple):
    position: int
    name: str
    x: float
    width: float


def chip_rows(
    tokenizer: Tokenizer, ids: Sequence[int], positions: range, captions: Sequence[str]
) -> list[list[Chip]]:
    rows: list[list[Chip]] = [[]]
    x = 8.0
    for position in positions:
        name = shorten(label(tokenizer, ids[position]), 24)
        caption = captions[position] if captions else ""
        width = max(columns(name) * 16, len(caption) * 13) * MONO_WIDTH + 10
        if x + width > WIDTH - 8:
            rows.append([])
            x = 8.0
        rows[-1].append(Chip(position, name, x, width))
        x += width + 4
    return rows


def chips(
    canvas: Canvas,
    tokenizer: Tokenizer,
    ids: Sequence[int],
    top: int,
    lines: int,
    selected: int | None = None,
    captions: Sequence[str] = (),
) -> int:
    """Draw from the start, or up to the selected token with later ones dim. Returns how many."""
    reach = 40 * lines  # more than can fit, so a long text costs no more than a short one
    centre = selected or 0
    positions = range(max(0, centre - reach), min(len(ids), centre + reach))
    rows = chip_rows(tokenizer, ids, positions, captions)
    focus = next((i for i, row in enumerate(rows) if row and row[-1].position >= centre), 0)
    shown = rows[max(0, focus - lines + 1) :][:lines]
    for i, row in enumerate(shown):
        y = top + i * (52 if captions else 32)
        for position, name, x, width in row:
            is_selected, is_dim = position == selected, selected is not None and position > selected
            colour = ORANGE if is_selected else GREY if is_dim else BLUE
            outline, middle = INK if is_selected else colour, x + width / 2
            canvas.rect(x, y + 1, width, 26, colour, 0.05 if is_dim else 0.22, outline, is_dim)
            canvas.text(middle, y + 20, name, 16, "middle", is_selected, is_dim, mono=True)
            if captions:
                canvas.text(middle, y + 43, captions[position], 13, "middle", mono=True, faint=True)
    return sum(map(len, shown))
