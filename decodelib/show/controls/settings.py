"""A panel for building a list of rules: which ones, in what order, and how strong."""

from collections.abc import Mapping
from functools import partial
from html import escape
from typing import Any

import ipywidgets as widgets
import traitlets

from decodelib.model.language_model import LanguageModel
from decodelib.rules.protocol import Rule, is_pure
from decodelib.show.controls.dial import Dial
from decodelib.show.controls.dials import DIALS, rule_label
from decodelib.show.controls.own_rules import Offer
from decodelib.show.controls.stock import button, flowing, menu, text_box
from decodelib.show.controls.worded import BIAS, CONTRASTIVE, GUIDANCE, WATERMARK, Worded
from decodelib.show.labels import shorten

ADD, CUSTOM = "Add a rule…", "your own"
USUAL_ORDER: list[Worded | Dial] = [GUIDANCE, CONTRASTIVE, BIAS, *DIALS.values(), WATERMARK]
BY_NAME = {offer.name: offer for offer in USUAL_ORDER}
PRESETS: dict[str, dict[str, float]] = {
    "code": {"T": 0.2, "Top-p": 0.95},
    "chat": {"T": 0.7, "Top-p": 0.9},
    "stories": {"T": 1.0, "Min-p": 0.05},
    "greedy": {"T": 0.0},
    "pure sampling": {},
}
Choice = tuple[str, Any]  # a rule's name, and its slider's value: with its box's text, or None


class Settings(widgets.VBox):
    """Its `value` lists the chosen rules in order. Each has a line, to move up or remove."""

    value: "traitlets.List[Choice]" = traitlets.List()  # quoted for Colab's older traitlets

    def __init__(self, side: str, preset: str, extras: Mapping[str, Offer]) -> None:
        self.offers, self.names = {**extras, **BY_NAME}, [*extras, *BY_NAME]
        self.preset = menu(f"{side}: preset", [*PRESETS, CUSTOM], 220)
        self.adder = menu("Add", [ADD, *self.names], 170)
        worded = {name: o for name, o in self.offers.items() if isinstance(o, Worded)}
        dials = {
            name: worded[name].dial if name in worded else o for name, o in self.offers.items()
        }
        self.sliders = {name: o.slider() for name, o in dials.items() if isinstance(o, Dial)}
        self.boxes = {name: text_box(o.text, o.label) for name, o in worded.items()}
        for name, slider in self.sliders.items():
            slider.description = name  # which may have been changed, to tell two apart
        self.lines = {name: self._line(name) for name in self.names}
        self.listed, self.order = widgets.VBox(), list[str]()
        parts = [flowing(self.preset, self.adder), self.listed]
        super().__init__(parts, layout={"flex": "1 1 45%", "min_width": "min(100%, 340px)"})
        self.preset.value = preset
        self._apply_preset()
        self.preset.observe(lambda _: self._apply_preset(), "value")
        self.adder.observe(lambda _: self._add(), "value")
        for control in (*self.sliders.values(), *self.boxes.values()):
            control.observe(lambda _: self.arrange(self.order), "value")

    def rules(self, lm: LanguageModel, choices: list[Choice]) -> list[tuple[str, Rule]]:
        """What a `value` stands for now: each rule that is not off, and what to call it."""
        named = []
        for name, value in choices:
            offer = self.offers[name]
            if isinstance(offer, Worded):
                number, text = value
                called = f"{name} {number:g} “{shorten(text, 20)}”"
                named += [(called, rule) for rule in offer.rules(lm, text, number)]
            elif isinstance(offer, Dial):
                named += [(f"{name} {value:g}", rule) for rule in offer.rules(value)]
            else:
                rule = offer()
                named.append((rule_label(rule) if is_pure(rule) else name, rule))
        return named

    def arrange(self, order: list[str]) -> None:
        self.order, self.listed.children = order, [self.lines[name] for name in order]
        self.value = [(name, self._setting(name)) for name in order]
        matching = (name for name, preset in PRESETS.items() if [*preset.items()] == self.value)
        self.preset.value = next(matching, CUSTOM)

    @property
    def spare_parts(self) -> list[Any]:
        """The widgets that are off screen, and must be closed with the rest."""
        return list(self.lines.values())

    def _setting(self, name: str) -> Any:
        number = round(self.sliders[name].value, 6) if name in self.sliders else None
        return (number, self.boxes[name].value) if name in self.boxes else number

    def _line(self, name: str) -> Any:
        title = self.sliders.get(name) or widgets.HTML(f"<code>{escape(name)}</code>")
        title.layout.flex = "1 1 0"
        earlier = button("↑", partial(self._move_up, name), tooltip=f"Apply {name} earlier")
        remove = button("✕", partial(self._remove, name), tooltip=f"Remove {name}")
        line = widgets.HBox([title, earlier, remove]).add_class("mathjax_ignore")
        return widgets.VBox([line, flowing(self.boxes[name])]) if name in self.boxes else line

    def _apply_preset(self) -> None:
        preset = PRESETS.get(self.preset.value)
        if preset is not None and [*preset.items()] != self.value:
            for name, value in preset.items():
                self.sliders[name].value = value
            self.arrange(list(preset))

    def _add(self) -> None:
        """Put the rule in its usual place: after T = 0, say, a penalty would do nothing."""
        name, chosen = self.adder.value, self.order
        if name not in (ADD, *chosen):
            later = self.names[self.names.index(name) :]
            place = next((i for i, other in enumerate(chosen) if other in later), len(chosen))
            self.arrange([*chosen[:place], name, *chosen[place:]])
        self.adder.value = ADD

    def _move_up(self, name: str) -> None:
        if name in self.order:
            others = [other for other in self.order if other != name]
            others.insert(max(0, self.order.index(name) - 1), name)
            self.arrange(others)

    def _remove(self, name: str) -> None:
        self.arrange([other for other in self.order if other != name])
