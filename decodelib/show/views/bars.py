"""A distribution before and after something changed it. Cut for display, never for the sums."""

from collections.abc import Sequence
from itertools import zip_longest

import torch
from torch import Tensor

from decodelib.measure.distributions import entropy
from decodelib.model.tokenizer import Tokenizer
from decodelib.show.canvas import WIDTH, Canvas
from decodelib.show.labels import columns, counted, labels, percent
from decodelib.show.theme import BLUE, INK, MONO_WIDTH, ORANGE, RED

ROW = 24


def leaders(series: Sequence[Tensor], count: int, include: int | None = None) -> list[int]:
    """The likeliest tokens of each (V,) distribution, taken in turns, in the first one's order."""
    tops = [probs.topk(min(count, len(probs))) for probs in series]
    ranked = [top.indices[top.values > 0].tolist() for top in tops]
    in_turns = (token for rank in zip_longest(*ranked) for token in rank if token is not None)
    tokens = list(dict.fromkeys(in_turns))[:count]
    if include is not None and include not in tokens:
        tokens = [*tokens[: count - 1], include]
    return sorted(tokens, key=lambda token: (-series[0][token].item(), token))


def with_tail(probs: Tensor, tokens: list[int]) -> list[float]:
    """Each token's probability, then the mass of all the others."""
    shown = torch.tensor(tokens)
    return [*probs[shown].tolist(), probs.index_fill(0, shown, 0.0).sum().item()]


def bars(
    canvas: Canvas,
    tokenizer: Tokenizer,
    before: Tensor,
    after: Tensor | None = None,
    top: int = 0,
    left: int = 0,
    width: int = WIDTH,
    count: int = 9,
    names: tuple[str, str] = ("before", "after"),
    chosen: int | None = None,
    survivors: Tensor | None = None,
    full: float | None = None,
) -> None:
    """`before` as outlines and `after` as solid bars, in count + 2 rows: header, tokens, tail.

    `survivors` (V,) says which tokens a rule kept, where a probability may be too small to tell.
    `full` is the probability of a bar of full length; by default the largest shown.
    """
    series = [before] if after is None else [before, after]
    tokens = leaders(series, count, chosen)
    values = [with_tail(probs, tokens) for probs in series]
    label_columns = 16 if width > 600 else 11
    size = 16 if width > 600 else 15
    start = left + 20 + label_columns * size * 0.61
    number_width = 92 if width > 600 else 70
    edges = [left + width - 6 - number_width * i for i in reversed(range(len(series)))]
    scale = (edges[0] - number_width + 6 - start) / (full or max(map(max, values)))

    for edge, name in zip(edges, names, strict=False):
        canvas.text(edge, top + 17, name, 14, "end", bold=name == names[len(series) - 1])
    if after is not None and width > 600:
        legend(canvas, start, top + 17, names)
    tail_name = f"{len(before) - len(tokens):,} others" if width > 600 else "all others"
    for i, name in enumerate([*labels(tokenizer, tokens, label_columns), tail_name]):
        y, is_tail = top + ROW * (i + 1), i == len(tokens)
        is_chosen = not is_tail and tokens[i] == chosen
        old, new = values[0][i], values[-1][i]
        is_cut = not is_tail and survivors is not None and not survivors[tokens[i]]
        canvas.text(start - 8, y + 17, name, size, "end", is_chosen, is_cut, mono=not is_tail)
        if is_chosen:
            pointer(canvas, start - 8, y + 17, name, size)
        if new * scale >= 0.05:
            fill = ORANGE if is_chosen else BLUE
            canvas.rect(start, y + 4, new * scale, 16, fill, 0.5 if is_tail else 1)
        if after is not None:
            canvas.rect(start, y + 2, old * scale, 20, outline=INK)
            canvas.text(edges[0], y + 17, percent(old), size, "end", faint=True)
        result, colour = ("✕ cut", RED) if is_cut else (percent(new), INK)
        canvas.text(edges[-1], y + 17, result, size, "end", colour=colour)
    above_tail = top + ROW * (len(tokens) + 1)
    canvas.line((left + 8, above_tail), (edges[-1], above_tail), dashed=True)


def pointer(canvas: Canvas, right: float, y: float, name: str, size: int) -> None:
    """A mark before a token's label, which ends at `right`."""
    canvas.text(right - columns(name) * size * MONO_WIDTH - 2, y, "▶", 13, "end", colour=ORANGE)


def legend(canvas: Canvas, x: float, y: float, names: tuple[str, str]) -> None:
    canvas.rect(x, y - 12, 22, 13, outline=INK)
    canvas.text(x + 28, y, names[0], 14)
    x += 60 + 8 * len(names[0])
    canvas.rect(x, y - 12, 22, 13, BLUE)
    canvas.text(x + 28, y, names[1], 14)


def ruled_bars(
    canvas: Canvas,
    tokenizer: Tokenizer,
    stages: Sequence[Tensor],
    top: int,
    count: int = 9,
    chosen: int | None = None,
) -> None:
    """The model's distribution against the last stage's, and a summary: count + 3 rows."""
    before, after, alive = stages[0].softmax(-1), stages[-1].softmax(-1), stages[-1] > -torch.inf
    bars(canvas, tokenizer, before, after, top, count=count, chosen=chosen, survivors=alive)
    left = int(alive.count_nonzero())
    mass = percent(kept_mass(before, alive))
    summary = f"{counted(left, 'token')} left, with {mass} of the model's probability."
    if left == len(before):
        summary = f"All {left:,} tokens survive."
    change = f"Entropy {entropy(before):.2f} → {entropy(after):.2f} bits."
    canvas.text(8, top + ROW * (count + 2) + 21, f"{summary} {change}", bold=True)


def kept_mass(probs: Tensor, alive: Tensor) -> float:
    """The probability of the survivors: exactly 1 if all survive, and 0 if none. (V,), (V,)"""
    kept, removed = (torch.dot(probs, part.float()).item() for part in (alive, ~alive))
    return kept / (kept + removed)
