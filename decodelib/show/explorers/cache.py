"""Lesson 06: what the cache saves in time, and what it costs in memory."""

import time
from collections.abc import Iterator
from functools import partial

from decodelib.decoding.loop import stream
from decodelib.decoding.trace import Trace
from decodelib.model.language_model import LanguageModel
from decodelib.rules.filters import Temperature
from decodelib.show.canvas import Canvas
from decodelib.show.controls import menu, notched, text_box, whole
from decodelib.show.explorer import Explorer
from decodelib.show.runner import SELDOM
from decodelib.show.theme import BLUE, GREY, ORANGE
from decodelib.show.views.prose import note, prose
from decodelib.show.views.traces import growing, time_bars, time_ceiling, trace_note, trace_spans

HEAD_SIZE = 64
STORY = (
    "The lighthouse keeper had not seen a ship for eleven weeks. Each evening he climbed the "
    "stairs, polished the lens, lit the lamp and wrote the same line in the log. Then, one night"
)


def race_view(lm: LanguageModel, traces: list[Trace], tokens: int) -> str:
    canvas = Canvas(350, "The time of each step, with and without the cache")
    ceiling = time_ceiling(traces)
    for i, (trace, name) in enumerate(zip(traces, ("With the cache", "Without"), strict=False)):
        total = sum(step.seconds for step in trace.steps)
        canvas.text(8 + 430 * i, 18, f"{name}: {total:.2f} s", bold=True)
        time_bars(canvas, trace, (8 + 430 * i, 30, 410, 170), tokens, ceiling, (BLUE, GREY)[i])
        prose(canvas, trace_spans(lm, trace)[1:], top=226, lines=4, left=8 + 430 * i, width=410)
    if len(traces) == 2 and traces[1].stop_reason:
        same = traces[0].tokens == traces[1].tokens
        canvas.text(8, 342, "The same tokens." if same else "Rounding broke a near-tie.", bold=True)
    note(canvas, trace_note(lm, traces[0]), 342, 300)
    return canvas.svg()


def race_explorer(lm: LanguageModel, prompt: str = STORY, tokens: int = 24) -> Explorer:
    """Time every step of the same greedy text, cached and uncached."""

    def write(prompt: str) -> Iterator[list[Trace]]:
        time.sleep(0.3)  # or the first step shares its cores with a browser drawing "Running…"
        done: list[Trace] = []
        for use_cache in (True, False):
            for trace in growing(stream(lm, prompt, [Temperature(0)], tokens, use_cache=use_cache)):
                yield [*done, trace]
            done.append(trace)

    view = partial(race_view, lm, tokens=tokens)
    return Explorer(
        "cached against uncached", view, write, {"prompt": text_box(prompt)}, repaint_every=SELDOM
    )


def size(count: float) -> str:
    """Bytes in the largest binary unit that keeps the number at 1 or more."""
    power = min(4, (int(count).bit_length() - 1) // 10)
    return f"{count / 1024**power:,.1f} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def memory_view(
    _: None, layers: int, width: int, shared: int, length: int, batch: int, number_bytes: int
) -> str:
    heads = width // HEAD_SIZE
    kv_heads = min(shared or heads, heads)
    per_token = 2 * layers * kv_heads * HEAD_SIZE * number_bytes
    cache = per_token * length * batch
    parameters = 12 * layers * width**2 + 50257 * width  # the blocks' matrices and the embedding
    weights = parameters * number_bytes

    canvas = Canvas(230, "The size of a KV cache beside the size of the weights")
    factors = [
        (2, "K and V"),
        (layers, "layers"),
        (kv_heads, f"of {heads} heads"),
        (HEAD_SIZE, "head size"),
    ]
    factors += [(length, "tokens"), (batch, "texts"), (number_bytes, "bytes each")]
    for i, (value, meaning) in enumerate(factors):
        canvas.text(66 + 120 * i, 26, f"{value:,}", 20, "middle", bold=True)
        canvas.text(66 + 120 * i, 48, meaning, 14, "middle", faint=True)
        if i:
            canvas.text(6 + 120 * i, 26, "×", 20, "middle")
    for y, name, amount, colour in (
        (76, "KV cache", cache, ORANGE),
        (122, "weights", weights, BLUE),
    ):
        bar = 600 * amount / max(cache, weights)
        canvas.text(100, y + 24, name, 18, "end")
        canvas.rect(112, y, bar, 34, colour)
        canvas.text(120 + bar, y + 24, size(amount), 18, bold=True)
    even = f"{size(per_token)} a token: as large as the weights at {weights // per_token:,} tokens."
    canvas.text(8, 192, even, bold=True)
    model = f"A GPT-2 of this depth and width has about {parameters / 1e6:,.0f} million weights."
    if shared and heads % shared:
        note(canvas, f"{heads} heads cannot form {shared} groups.", 218, 600)
    canvas.text(8, 218, model, 14, faint=True)
    return canvas.svg()


def memory_explorer() -> Explorer:
    """Size a cache against the weights. It starts at GPT-2's own sizes."""
    widths = [768, 1024, 1280, 1600, 2048, 4096, 5120, 8192, 12288]
    controls = {
        "layers": whole("Layers", 12, 1, 96),
        "width": notched("Width", 768, widths),
        "shared": notched("KV heads", 0, [1, 2, 4, 8, 16, 32, 0], "all"),
        "length": notched("Tokens", 1024, [2**n for n in range(6, 18)]),
        "batch": notched("Batch", 1, [2**n for n in range(9)]),
        "number_bytes": menu("Numbers", [("fp32", 4), ("fp16", 2), ("int8", 1)], 200),
    }
    return Explorer("the size of a cache", memory_view, controls=controls)
