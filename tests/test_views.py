import math
import warnings

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from decodelib.show import figures
from decodelib.show.canvas import Canvas
from decodelib.show.explorers.start import tokens_explorer
from decodelib.show.fonts import drawable
from decodelib.show.labels import columns, label, labels, percent, shorten, visible
from decodelib.show.views.prediction import rules_view
from decodelib.show.views.prose import Span, prose, wrap
from tests.helpers import texts_in

DOLLARS = 13702


def test_every_token_has_a_visible_label_of_its_own(tokenizer):
    names = [label(tokenizer, token) for token in range(50257)]
    assert all(name.isprintable() and " " not in name and name for name in names)
    assert len(set(labels(tokenizer, range(50257), width=12))) == 50257
    assert [label(tokenizer, t) for t in (220, 198, 8582, DOLLARS)] == ["␣", "↵", r"\xf0\x9f", "$$"]


def test_look_alike_tokens_get_two_bars_that_can_be_told_apart(lm):
    halves = [8582, 447]
    assert {lm.tokenizer.decode([token]) for token in halves} == {"\ufffd"}
    logits = torch.zeros(50257).index_fill(0, torch.tensor([*halves, DOLLARS]), 20)
    shown = texts_in(rules_view(lm, ([0], logits), []))
    assert {r"\xf0\x9f", r"\xe2\x80", "$$"} <= set(shown) and shown.count("33.3%") == 6


@given(st.text(st.characters()))
@example("a<b<c <script>alert(1)</script> \x00\x1b \ufffe ]]> &amp; \"'")
def test_any_text_stays_text(text):
    canvas = Canvas(10, text)
    canvas.text(0, 0, text)
    assert texts_in(canvas.svg()) == [visible(text)]
    prose(canvas, [Span(text, selected=True), Span(text, level=1)], 0, 3)
    assert len(texts_in(canvas.svg())) >= 1 + bool(text)


@given(st.lists(st.text("ab 中\n", max_size=30), max_size=4), st.integers(4, 20))
def test_wrapping_fits_the_width_and_loses_only_spaces(texts, width):
    lines = ["".join(c for c, _ in line) for line in wrap([Span(text) for text in texts], width)]
    assert all(columns(line) <= width for line in lines)
    assert "".join(lines).replace(" ", "") == visible("".join(texts)).replace(" ", "")
    assert all(
        columns(shorten(text, width, keep_end)) <= width for text in texts for keep_end in (0, 1)
    )


def test_percentages_never_round_to_certainty():
    assert [percent(p) for p in (0, 1e-9, 0.1234, 0.99999, 1)] == [
        "0%",
        "<0.1%",
        "12.3%",
        ">99.9%",
        "100%",
    ]


def test_figures_draw_awkward_tokens_literally_and_without_warnings():
    names = ["$$", r"$\frac$", "中文", "🙂", "␣↵"]
    with warnings.catch_warnings(action="error"):
        plots = [
            figures.grouped_bars(names, {"$a$": [0.1] * 5, "中": [0.2] * 5}, "$$", "y"),
            figures.heatmaps(names, {"weights": torch.eye(5)}),
        ]
        figures.lines(
            [1, 2], {name: [1, 2] for name in names}, "t", "x", "y", notes={"$$ 中": (1, 1)}
        )
    for plot in plots:
        ticks = plot.figure.axes[0].get_xticklabels()
        assert [tick.get_text() for tick in ticks] == [drawable(name) for name in names]
        assert not any(tick.get_parse_math() for tick in ticks)
    assert drawable("中␣é") == r"\u4e2d␣é"


def test_a_line_shows_the_median_of_its_repeats():
    (line,) = (
        figures.lines([1, 2], {"a": [[1, 2, 9], [3, 4, math.pi]]}, "t", "x", "y")
        .figure.axes[0]
        .lines
    )
    assert line.get_ydata().tolist() == pytest.approx([2, math.pi])


def test_the_browser_gets_real_characters_and_the_png_gets_escapes(lm, monkeypatch):
    explorer, drawn = tokens_explorer(lm, "中"), []
    monkeypatch.setattr("decodelib.show.explorer.Picture.of_svg", lambda svg, _: drawn.append(svg))
    explorer.still()
    assert "中" in texts_in(explorer.picture.value) and r"\u4e2d" in texts_in(drawn[0])
