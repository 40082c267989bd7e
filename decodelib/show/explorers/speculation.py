"""Lesson 10: each guess of the draft, and the target's verdict on it."""

from collections.abc import Sequence
from functools import partial

from decodelib.decoding.drafts import PromptLookup
from decodelib.decoding.speculative import Round, Speculation, Verdict, residual, speculate
from decodelib.model.language_model import LanguageModel
from decodelib.rules.protocol import Rule
from decodelib.show.canvas import Canvas
from decodelib.show.controls import seed_box, step_slider, text_box, whole
from decodelib.show.dials import dials, rules_for
from decodelib.show.explorer import Explorer
from decodelib.show.labels import counted, labels, percent, quoted
from decodelib.show.theme import BLUE, GREEN, GREY, INK, PURPLE, RED
from decodelib.show.views.bars import leaders, pointer, with_tail
from decodelib.show.views.prose import Span, note, prompt_note, prompt_span, prose


def guesses_judged(result: Speculation) -> list[tuple[int, int]]:
    """(round, guess) for every verdict, in order."""
    return [(r, g) for r, round_ in enumerate(result.rounds) for g in range(len(round_.verdicts))]


def guess_row(canvas: Canvas, lm: LanguageModel, round_: Round, index: int) -> None:
    """A round's guesses, with the verdicts up to `index`."""
    width = min(140, 844 / len(round_.guesses))
    for i, name in enumerate(labels(lm.tokenizer, round_.guesses, int(width / 9.2) - 3)):
        is_judged, is_in = i <= index, i < round_.accepted
        colour, mark = (GREY, "") if not is_judged else (GREEN, " ✓") if is_in else (RED, " ✕")
        outline = INK if i == index else colour
        canvas.rect(
            8 + i * width, 74, width - 5, 26, colour, 0.25 * is_judged, outline, not is_judged
        )
        canvas.text(5 + (i + 0.5) * width, 93, name + mark, 15, "middle", i == index, mono=True)


def three_columns(canvas: Canvas, lm: LanguageModel, verdict: Verdict, written: int) -> None:
    """p, q and the residual, over tokens that include the guess and the one written."""
    assert verdict.p is not None and verdict.q is not None
    series = [verdict.p, verdict.q, residual(verdict.p, verdict.q)]
    tokens = leaders(series[:2], 5, verdict.guess)
    tokens = leaders(series[:2], 6, verdict.guess) if written in tokens else [*tokens, written]
    columns = [with_tail(probs, tokens) for probs in series]
    scale = 160 / max(max(column) for column in columns)
    names = [*labels(lm.tokenizer, tokens, 13), "all others"]
    for i, name in enumerate(names):
        is_guess = i < len(tokens) and tokens[i] == verdict.guess
        canvas.text(146, 149 + 24 * i, name, 15, "end", is_guess, mono=i < len(tokens))
        if is_guess:
            pointer(canvas, 146, 149 + 24 * i, name, 15)
    titles = ("target p", "draft q", "residual (unused)" if verdict.accepted else "residual")
    for c, (title, colour) in enumerate(zip(titles, (BLUE, PURPLE, GREEN), strict=True)):
        x, is_idle = 156 + 234 * c, c == 2 and verdict.accepted
        canvas.text(x, 125, title, 15, bold=True, faint=is_idle)
        for i, value in enumerate(columns[c]):
            canvas.rect(x, 136 + 24 * i, value * scale, 16, colour, 0.35 if is_idle else 1)
            canvas.text(x + value * scale + 5, 149 + 24 * i, percent(value), 14, faint=is_idle)


def speculation_view(lm: LanguageModel, data: tuple[list[int], Speculation], step: int) -> str:
    ids, result = data
    canvas = Canvas(385, "One guess of the draft, with p, q and the residual")
    totals = f"{counted(len(result.tokens), 'token')} in {counted(len(result.rounds), 'round')}"
    summary = f"In all: {totals}; {result.acceptance_rate:.0%} of judged guesses accepted."
    canvas.text(8, 379, summary, 14, faint=True)
    note(canvas, prompt_note(lm, ids, result.cropped), 66, 430)
    if not (judged := guesses_judged(result)):
        prose(canvas, [prompt_span(lm, ids), Span(result.text)], top=0, lines=2)
        canvas.text(8, 90, "The draft made no guesses, so every round was a plain step.", bold=True)
        return canvas.svg()

    number, index = judged[step - 1]
    round_ = result.rounds[number]
    verdict = round_.verdicts[index]
    earlier = [token for r in result.rounds[:number] for token in r.tokens]
    prose(canvas, [prompt_span(lm, ids), Span(lm.tokenizer.decode(earlier))], top=0, lines=2)
    canvas.text(8, 66, f"Round {number + 1}: the draft guesses", 14, faint=True)
    guess_row(canvas, lm, round_, index)
    three_columns(canvas, lm, verdict, written=round_.tokens[index])

    ratio = verdict.p_guess / verdict.q_guess
    relation = "below" if verdict.accepted else "not below"
    test = f"u = {verdict.uniform:.2f} is {relation} p / q = {ratio:.2f}"
    outcome = "✓ accepted" if verdict.accepted else "✕ rejected"
    canvas.text(8, 326, f"{test}: {outcome}.", 17, bold=True)
    last = quoted(lm.tokenizer, round_.tokens[-1])
    if not verdict.accepted:
        canvas.text(8, 352, f"The residual supplies {last} instead, and the round ends.")
    elif index == len(round_.guesses) - 1 and len(round_.tokens) > len(round_.guesses):
        canvas.text(8, 352, f"Every guess passed, so the target adds a token for free: {last}")
    return canvas.svg()


def speculation_explorer(
    lm: LanguageModel,
    draft: LanguageModel | PromptLookup,
    prompt: str = "The best way to learn a new language is",
    rules: Sequence[Rule] = (),
    seed: int = 0,
) -> Explorer:
    """Step through the guesses of a real run."""
    step = step_slider("Guess")

    def write(
        prompt: str, seed: int, lookahead: int, temperature: float
    ) -> tuple[list[int], Speculation]:
        chosen = [*rules, *rules_for(temperature=temperature)]
        return lm.prompt_ids(prompt), speculate(lm, draft, prompt, chosen, lookahead, 30, seed)

    def fit(data: tuple[list[int], Speculation]) -> None:
        verdicts = [verdict for round_ in data[1].rounds for verdict in round_.verdicts]
        step.max = max(1, len(verdicts))
        step.value = next((i + 1 for i, v in enumerate(verdicts) if not v.accepted), 1)

    inputs = {
        "prompt": text_box(prompt, width=700),
        "seed": seed_box(seed),
        "lookahead": whole("Lookahead", 4, 1, 8),
        **dials(temperature=0.8),
    }
    return Explorer(
        "draft and verify", partial(speculation_view, lm), write, inputs, {"step": step}, fit=fit
    )
