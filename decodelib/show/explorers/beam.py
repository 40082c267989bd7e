"""Lesson 07: the tree that beam search grows and prunes."""

from collections.abc import Sequence
from functools import partial

from decodelib.decoding.beam import BeamSearch, beam_search
from decodelib.model.language_model import LanguageModel
from decodelib.rules.protocol import Rule
from decodelib.show.canvas import Canvas
from decodelib.show.controls import decimal, step_slider, text_box, whole
from decodelib.show.explorer import Explorer
from decodelib.show.labels import labels, shorten, visible
from decodelib.show.theme import BLUE, GREEN, GREY, ORANGE
from decodelib.show.views.prose import heading

COLUMNS, COLUMN_WIDTH, NODE_WIDTH, ROWS = 4, 210, 172, 10
LOOKS = {"kept": (BLUE, ""), "pruned": (GREY, "✕"), "finished": (GREEN, "■")}


def parent_row(search: BeamSearch, step: int, row: int) -> int:
    """Where a candidate's parent stands among the previous step's candidates."""
    kept = [i for i, c in enumerate(search.steps[step - 1]) if c.fate == "kept"]
    return kept[search.steps[step][row].parent]


def lineage(search: BeamSearch, step: int, row: int) -> list[int]:
    """The row of a candidate's ancestor at each step, ending with its own."""
    rows = [row]
    for earlier in range(step, 0, -1):
        rows.insert(0, parent_row(search, earlier, rows[0]))
    return rows


def beam_view(lm: LanguageModel, data: tuple[list[int], BeamSearch], step: int) -> str:
    ids, search = data
    canvas = Canvas(385, "The beam search tree: kept, pruned and finished branches")
    heading(canvas, lm, ids)
    leader = lineage(search, step - 1, 0)
    pitch = min(38, 260 / min(ROWS, max(map(len, search.steps))))
    first = max(0, step - COLUMNS)
    for index in range(first, step):
        x, candidates = 30 + (index - first) * COLUMN_WIDTH, search.steps[index][:ROWS]
        canvas.text(x + NODE_WIDTH, 50, f"step {index + 1}", 13, "end", faint=True)
        names = labels(lm.tokenizer, [c.token for c in candidates], 11)
        for row, (candidate, name) in enumerate(zip(candidates, names, strict=True)):
            y, leads, is_pruned = 56 + row * pitch, leader[index] == row, candidate.fate == "pruned"
            colour, mark = LOOKS[candidate.fate]
            source = 67 + pitch * (parent_row(search, index, row) if index else 0)
            start = max(2, x - COLUMN_WIDTH + NODE_WIDTH)
            edge, weight = (ORANGE, 3.5) if leads else (colour, 1.3)
            canvas.line((start, source), (x, y + 11), colour=edge, width=weight, dashed=is_pruned)
            canvas.rect(x, y, NODE_WIDTH, 22, edge, 0 if is_pruned else 0.22, edge, is_pruned)
            canvas.text(x + 4, y + 16, name, 15, bold=leads, faint=is_pruned, mono=True)
            total = f"{candidate.log_prob:.2f} {mark}"
            canvas.text(x + NODE_WIDTH - 4, y + 16, total, 13, "end", faint=is_pruned)

    key = "Numbers: total log-probability. Solid: kept. ✕ pruned. ■ finished. Thick: the leader."
    canvas.text(8, 332, key, 14, faint=True)
    leading = lm.tokenizer.decode(search.steps[i][row].token for i, row in enumerate(leader))
    for y, name, text in (
        (356, "Leading now", leading),
        (379, "Wins in the end", search.hypotheses[0].text),
    ):
        canvas.text(8, y, name, 15, bold=True)
        canvas.text(150, y, shorten(visible(text), 77, keep_end=True), 15, mono=True)
    return canvas.svg()


def beam_explorer(
    lm: LanguageModel,
    prompt: str = "She opened the door and",
    rules: Sequence[Rule] = (),
    beams: int = 3,
) -> Explorer:
    """Step through a real search."""
    step = step_slider()

    def search(
        prompt: str, beams: int, tokens: int, penalty: float
    ) -> tuple[list[int], BeamSearch]:
        return lm.prompt_ids(prompt), beam_search(lm, prompt, rules, beams, tokens, penalty)

    def fit(data: tuple[list[int], BeamSearch]) -> None:
        step.max = len(data[1].steps)
        step.value = min(COLUMNS, step.max)

    inputs = {
        "prompt": text_box(prompt, width=830),
        "beams": whole("Beams", beams, 1, ROWS // 2, 220),
        "tokens": whole("Tokens", 12, 1, 40, 220),
        "penalty": decimal("Length penalty", 1.0, 0, 2, 0.1, 290),
    }
    return Explorer(
        "the beam search tree", partial(beam_view, lm), search, inputs, {"step": step}, fit=fit
    )
