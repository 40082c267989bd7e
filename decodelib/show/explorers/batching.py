"""Lesson 09: padding done wrongly, then mended."""

import copy
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from decodelib.measure.distributions import total_variation
from decodelib.model.language_model import LanguageModel
from decodelib.show.canvas import Canvas
from decodelib.show.controls import menu, text_box
from decodelib.show.explorer import Explorer
from decodelib.show.explorers.attention import our_gpt2
from decodelib.show.labels import labels, percent
from decodelib.show.theme import BLUE, GREY, ORANGE
from decodelib.show.views.bars import bars
from decodelib.show.views.prose import note

WIDEST = 11  # tokens that fit across the view


@dataclass(frozen=True)
class Padding:
    """One way to pad, and what it gets right."""

    on_left: bool
    masked: bool
    renumbered: bool


STAGES = {
    "1. Pad on the right": Padding(False, False, False),
    "2. Pad on the left": Padding(True, False, False),
    "3. ... and mask the padding": Padding(True, True, False),
    "4. ... and count positions from the text": Padding(True, True, True),
}


@dataclass(frozen=True)
class PaddedBatch:
    short: list[int]
    long: list[int]
    alone: Tensor  # (V,) the short prompt's logits when it runs by itself
    batched: dict[Padding, Tensor]  # and in the batch's last column, for each way to pad
    remark: str


def padded_batch(lm: LanguageModel, first: str, second: str) -> PaddedBatch:
    both = [lm.prompt_ids(prompt) for prompt in (first, second)]
    short, long = sorted((ids[-WIDEST:] for ids in both), key=len)
    gap, net = len(long) - len(short), our_gpt2(lm)
    filler = [lm.start_id] * gap
    # The library ties positions to the mask. To get just one of them wrong, shift the table.
    misnumbered = copy.copy(net)
    misnumbered._modules = net._modules | {
        "wpe": nn.Embedding.from_pretrained(net.wpe.weight[gap:])
    }
    batched = {}
    for way in STAGES.values():
        row = torch.tensor([filler + short if way.on_left else short + filler], device=lm.device)
        model = misnumbered if way.masked and not way.renumbered else net
        padding = torch.tensor([gap], device=lm.device) if way.masked else None
        batched[way] = model(row, padding=padding, last=1)[0, -1].cpu()
    remark = f"Using each prompt's last {WIDEST} tokens." * (max(map(len, both)) > WIDEST)
    return PaddedBatch(short, long, lm.logits(short, last=1)[-1], batched, remark)


def padding_view(lm: LanguageModel, batch: PaddedBatch, way: Padding) -> str:
    canvas = Canvas(370, "A padded batch, and the short prompt's prediction in it")
    size, gap = len(batch.long), len(batch.long) - len(batch.short)
    text, filler = labels(lm.tokenizer, batch.short, 8), [""] * gap
    rows = [labels(lm.tokenizer, batch.long, 8), filler + text if way.on_left else text + filler]
    for i, row in enumerate(rows):
        for slot, name in enumerate(row):
            x, y, is_hidden = 8 + 76 * slot, 4 + 48 * i, not name and way.masked
            fill, shade = BLUE if name else GREY, 0 if is_hidden else 0.22
            canvas.rect(x, y, 73, 26, fill, shade, GREY, is_hidden)
            content = name or ("masked" if is_hidden else "PAD")
            canvas.text(x + 36, y + 18, content, 14, "middle", faint=not name, mono=True)
            if not is_hidden:
                position = slot - gap if i == 1 and way.renumbered else slot
                canvas.text(x + 36, y + 41, str(position), 13, "middle", faint=True)
    canvas.rect(6 + 76 * (size - 1), 1, 77, 96, outline=ORANGE)
    key = "Numbers are positions. The loop reads the boxed column. Below: the second row's bars."
    canvas.text(8, 116, key, 14, faint=True)
    alone, batched = batch.alone.softmax(dim=-1), batch.batched[way].softmax(dim=-1)
    bars(canvas, lm.tokenizer, alone, batched, top=122, count=7, names=("alone", "batched"))
    moved = total_variation(alone, batched)
    verdict = (
        "✓ The same as alone."
        if moved < 1e-3
        else f"✕ {percent(moved)} of the probability has moved."
    )
    canvas.text(8, 362, verdict, bold=True)
    note(canvas, batch.remark, 362, 560)
    return canvas.svg()


def padding_explorer(
    lm: LanguageModel,
    first: str = "The Statue of Liberty stands in New York Harbor, and",
    second: str = "The cat sat on the",
) -> Explorer:
    """Repair a padded batch one mistake at a time."""
    return Explorer(
        "padding a batch",
        partial(padding_view, lm),
        partial(padded_batch, lm),
        inputs={"first": text_box(first, "One", 470), "second": text_box(second, "Other", 290)},
        controls={"way": menu("Padding", STAGES.items(), 420)},
    )
