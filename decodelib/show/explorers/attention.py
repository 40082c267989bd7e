"""Lesson 01: real attention weights, and what the mask protects."""

from functools import partial

import torch
from torch import Tensor

from decodelib.model.gpt2 import GPT2
from decodelib.model.language_model import LanguageModel
from decodelib.show.canvas import Canvas
from decodelib.show.controls import switch, text_box, whole
from decodelib.show.explorer import Explorer
from decodelib.show.labels import labels
from decodelib.show.theme import BLUE, GREY, ORANGE
from decodelib.show.views.bars import pointer
from decodelib.show.views.prose import note

MAX_TOKENS = 14  # as many as fit on a screen


def our_gpt2(lm: LanguageModel) -> GPT2:
    if not isinstance(lm.net, GPT2):
        raise ValueError(f"This explorer looks inside GPT-2, and {lm.name} is another design.")
    return lm.net


def first_tokens(lm: LanguageModel, prompt: str) -> tuple[list[int], str]:
    ids = lm.prompt_ids(prompt)
    remark = f"Using the first {MAX_TOKENS} of {len(ids):,} tokens." * (len(ids) > MAX_TOKENS)
    return ids[:MAX_TOKENS], remark


def attention_maps(lm: LanguageModel, prompt: str) -> tuple[list[int], str, dict[bool, Tensor]]:
    ids, remark = first_tokens(lm, prompt)
    batch = torch.tensor([ids], device=lm.device)
    maps = {
        masked: our_gpt2(lm).attention_maps(batch, masked)[:, 0].cpu() for masked in (True, False)
    }
    return ids, remark, maps  # each (layers, H, T, T)


def attention_view(
    lm: LanguageModel,
    data: tuple[list[int], str, dict[bool, Tensor]],
    layer: int,
    head: int,
    masked: bool,
) -> str:
    ids, remark, maps = data
    weights = maps[masked][layer, head].tolist()
    canvas = Canvas(385, "Attention weights: each row shows where one token looks")
    width, height = min(84, 720 / len(ids)), min(32, 308 / len(ids))
    for key, name in enumerate(labels(lm.tokenizer, ids, max(6, int(width / 8.6)))):
        canvas.text(130 + (key + 0.5) * width, 42, name, 13, "middle", mono=True)
    for query, name in enumerate(labels(lm.tokenizer, ids, 12)):
        y, row = 50 + query * height, weights[query]
        canvas.text(124, y + height / 2 + 5, name, 15, "end", mono=True)
        seen = query + 1 if masked else len(ids)
        canvas.rect(130, y, seen * width - 2, height - 2, BLUE, 0.05)
        if seen < len(ids):
            blocked = (len(ids) - seen) * width - 2
            canvas.rect(130 + seen * width, y + 1, blocked, height - 4, outline=GREY, dashed=True)
        for key, weight in enumerate(row):
            if weight >= 0.03:
                x, leads = 130 + key * width, weight == max(row)
                canvas.rect(x, y, width - 2, height - 2, BLUE, 0.8 * weight)
                canvas.text(x + width / 2, y + height / 2 + 4, f"{weight:.0%}", 14, "middle", leads)
    title = f"Layer {layer}, head {head}: each row's token looks at the columns' tokens"
    canvas.text(8, 18, title, bold=True)
    key_text = "Each row adds up to 100%. Under 3% is left blank."
    key_text += " Dashed: masked, exactly 0." * masked
    canvas.text(8, 378, key_text, 14, faint=True)
    note(canvas, remark, 378, 610)
    return canvas.svg()


def attention_explorer(
    lm: LanguageModel, prompt: str = "The cat sat on the mat because the cat was tired"
) -> Explorer:
    """Every head's attention on the student's prompt."""
    config = our_gpt2(lm).config
    return Explorer(
        "attention by layer and head",
        partial(attention_view, lm),
        partial(attention_maps, lm),
        inputs={"prompt": text_box(prompt)},
        controls={
            "layer": whole("Layer", 4, 0, config.n_layer - 1),
            "head": whole("Head", 11, 0, config.n_head - 1),
            "masked": switch("Causal mask", True),
        },
    )


Edit = tuple[list[int], list[int], str, dict[bool, list[float]]]


def logit_changes(lm: LanguageModel, original: str, edited: str) -> Edit:
    """The largest change in any logit at each position, with the mask on and off."""
    (a, remark), (b, _) = first_tokens(lm, original), first_tokens(lm, edited)
    if len(a) != len(b):
        remark = f"Comparing the first {min(len(a), len(b))} tokens of each."
    a, b = a[: len(b)], b[: len(a)]
    changes = {}
    for masked in (True, False):
        old, new = (
            our_gpt2(lm)(torch.tensor([ids], device=lm.device), causal=masked)[0] for ids in (a, b)
        )
        changes[masked] = (old - new).abs().amax(dim=-1).tolist()  # (T,)
    return a, b, remark, changes


def edit_view(lm: LanguageModel, data: Edit, masked: bool) -> str:
    a, b, remark, changes = data
    canvas = Canvas(385, "How far each position's logits move when a token is edited")
    for x, title in ((150, "original"), (290, "edited")):
        canvas.text(x, 18, title, 14, "end", bold=True)
    canvas.text(
        310, 18, f"largest change in a logit, mask {'on' if masked else 'off'}", 14, bold=True
    )
    height = min(32, 336 / len(a))
    scale = 440 / max(*changes[masked], 1e-9)
    rows = zip(
        labels(lm.tokenizer, a, 13), labels(lm.tokenizer, b, 13), changes[masked], strict=True
    )
    for position, (old, new, change) in enumerate(rows):
        y, is_edit = 28 + position * height, a[position] != b[position]
        canvas.text(150, y + 17, old, 16, "end", is_edit, mono=True)
        canvas.text(290, y + 17, new, 16, "end", is_edit, mono=True)
        if is_edit:
            pointer(canvas, 150, y + 17, old, 16)
        canvas.rect(310, y + 3, change * scale, 18, ORANGE if is_edit else BLUE)
        canvas.text(316 + change * scale, y + 17, f"{change:.3g}" if change else "exactly 0", 15)
    note(canvas, remark, 380)
    return canvas.svg()


def edit_explorer(
    lm: LanguageModel,
    original: str = "The cat sat on the mat and then fell asleep",
    edited: str = "The cat sat on the roof and then fell asleep",
) -> Explorer:
    """Edit a token and see which positions' logits move."""
    return Explorer(
        "edit a token, watch the logits",
        partial(edit_view, lm),
        partial(logit_changes, lm),
        inputs={
            "original": text_box(original, "Original", 380),
            "edited": text_box(edited, "Edited", 380),
        },
        controls={"masked": switch("Causal mask", True)},
    )
