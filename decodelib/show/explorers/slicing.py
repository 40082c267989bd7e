"""Lesson 02: every position's prediction, and the loop turned by hand."""

from dataclasses import dataclass
from functools import partial

import ipywidgets as widgets
from torch import Tensor

from decodelib.measure.distributions import entropy
from decodelib.model.language_model import LanguageModel
from decodelib.show.canvas import Canvas
from decodelib.show.controls import look, text_box, whole
from decodelib.show.explorer import Explorer
from decodelib.show.labels import percent, quoted
from decodelib.show.theme import GREEN, ORANGE
from decodelib.show.views.bars import bars
from decodelib.show.views.chips import chips
from decodelib.show.views.prose import Span, note, prompt_note, prompt_span, prose

MAX_POSITIONS = 256


def all_positions(lm: LanguageModel, prompt: str) -> tuple[list[int], str, Tensor]:
    ids = lm.prompt_ids(prompt)
    remark = prompt_note(lm, ids)
    if len(ids) > MAX_POSITIONS:
        remark = f"Using the first {MAX_POSITIONS} of {len(ids):,} tokens."
    return ids[:MAX_POSITIONS], remark, lm.logits(ids[:MAX_POSITIONS])  # (T, V)


def position_view(lm: LanguageModel, data: tuple[list[int], str, Tensor], position: int) -> str:
    ids, remark, logits = data
    probs = logits[position].softmax(dim=-1)
    actual = ids[position + 1] if position + 1 < len(ids) else None
    canvas = Canvas(370, "One position's prediction for the token after it")
    chips(canvas, lm.tokenizer, ids, top=0, lines=2, selected=position)
    bars(
        canvas,
        lm.tokenizer,
        probs,
        top=54,
        names=(f"softmax(logits[{position}])", ""),
        chosen=actual,
    )
    verdict = "The last row: its token is not written yet."
    if actual is not None:
        rank = int((probs > probs[actual]).sum()) + 1
        name = quoted(lm.tokenizer, actual)
        verdict = f"The text goes on with {name}: rank {rank:,}, {percent(probs[actual].item())}."
    canvas.text(8, 340, f"{verdict}  Entropy {entropy(probs):.2f} bits.", bold=True)
    note(canvas, remark, 364)
    return canvas.svg()


def position_explorer(
    lm: LanguageModel, prompt: str = "The Statue of Liberty stands in New York Harbor"
) -> Explorer:
    """Slide along a text and see what each position predicts."""
    position = whole("Position", 0, 0, 0, 540)

    def fit(data: tuple[list[int], str, Tensor]) -> None:
        position.max = len(data[0]) - 1
        position.value = min(4, position.max)

    return Explorer(
        "each position's prediction",
        partial(position_view, lm),
        partial(all_positions, lm),
        inputs={"prompt": text_box(prompt)},
        controls={"position": position},
        fit=fit,
    )


@dataclass(frozen=True)
class HandLoop:
    """The loop's state between two presses of a button."""

    prompt: list[int]
    added: tuple[tuple[int, bool], ...]  # each new token, and whether it was forced
    logits: Tensor  # (V,) for the token after those


def loop_state(
    lm: LanguageModel, prompt: list[int], added: tuple[tuple[int, bool], ...]
) -> HandLoop:
    return HandLoop(prompt, added, lm.logits(prompt + [token for token, _ in added], last=1)[-1])


def loop_view(lm: LanguageModel, state: HandLoop) -> str:
    canvas = Canvas(370, "The text so far, and the prediction for its next token")
    spans = [prompt_span(lm, state.prompt)]
    for token, forced in state.added:
        text = lm.tokenizer.pieces[token].decode(errors="backslashreplace")
        spans.append(
            Span(f"[{text}]", colour=ORANGE, level=1)
            if forced
            else Span(text, colour=GREEN, level=0.15)
        )
    prose(canvas, spans, top=0, lines=3)
    probs = state.logits.softmax(dim=-1)
    bars(canvas, lm.tokenizer, probs, top=56, names=("next token", ""), chosen=int(probs.argmax()))
    key = f"Step takes ▶. Forced tokens are in [ ]. Entropy {entropy(probs):.2f} bits."
    canvas.text(8, 342, key)
    note(canvas, prompt_note(lm, state.prompt + [token for token, _ in state.added]), 365)
    return canvas.svg()


def loop_explorer(lm: LanguageModel, prompt: str = "I enjoy walking with my cute dog") -> Explorer:
    """Step the greedy loop, rewind it, or force a token of your own."""
    forced = widgets.Text(" because", **look("Text to force", 300))

    def extend(state: HandLoop, tokens: list[int], is_forced: bool) -> HandLoop:
        return loop_state(
            lm, state.prompt, (*state.added, *((token, is_forced) for token in tokens))
        )

    return Explorer(
        "the greedy loop, by hand",
        lambda state, forced: loop_view(lm, state),
        lambda prompt: loop_state(lm, lm.prompt_ids(prompt), ()),
        inputs={"prompt": text_box(prompt)},
        controls={"forced": forced},
        buttons={
            "Step": lambda state: extend(state, [int(state.logits.argmax())], False),
            "Rewind": lambda state: loop_state(lm, state.prompt, state.added[:-1]),
            "Force": lambda state: extend(state, lm.tokenizer.encode(forced.value), True),
        },
        run_label="Restart",
    )
