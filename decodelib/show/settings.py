"""A panel for building a list of rules: which ones, in what order, and how strong."""

from collections.abc import Mapping

import ipywidgets as widgets
import traitlets

from decodelib.rules.protocol import Rule
from decodelib.show.controls import menu, row
from decodelib.show.dials import DIALS

ADD = "Add a rule…"
BY_NAME = {dial.name: dial for dial in DIALS.values()}
PRESETS: dict[str, dict[str, float]] = {
    "code": {"T": 0.2, "Top-p": 0.95},
    "chat": {"T": 0.7, "Top-p": 0.9},
    "stories": {"T": 1.0, "Min-p": 0.05},
    "greedy": {"T": 0.0},
    "pure sampling": {},
}


class Settings(widgets.VBox):
    """Its `value` is the list of rules. Each rule is a tag, to drag into order or remove."""

    value = traitlets.List[Rule]()

    def __init__(self, side: str, preset: str, extras: Mapping[str, Rule]) -> None:
        self.extras, self.names = extras, [*extras, *BY_NAME]
        self.preset = menu(f"{side}: preset", PRESETS, 220)
        self.order = widgets.TagsInput(allowed_tags=self.names, allow_duplicates=False)
        self.adder = menu("", [ADD, *self.names], 150)
        self.sliders = {name: dial.slider(name, dial.usual) for name, dial in BY_NAME.items()}
        parts = [row(self.preset, self.adder), self.order, widgets.VBox([*self.sliders.values()])]
        super().__init__(parts, layout={"flex": "1 1 45%", "overflow": "hidden"})
        self.preset.value = preset
        self.apply_preset()
        self.update()
        self.preset.observe(lambda _: self.apply_preset(), "value")
        self.adder.observe(lambda _: self.add_rule(), "value")
        for control in (self.order, *self.sliders.values()):
            control.observe(lambda _: self.update(), "value")

    def apply_preset(self) -> None:
        for name, value in PRESETS[self.preset.value].items():
            self.sliders[name].value = value
        self.order.value = list(PRESETS[self.preset.value])

    def add_rule(self) -> None:
        """Put the rule in its usual place: after T = 0, say, a penalty would do nothing."""
        name, chosen = self.adder.value, self.order.value
        if name not in (ADD, *chosen):
            later = self.names[self.names.index(name) :]
            place = next((i for i, other in enumerate(chosen) if other in later), len(chosen))
            self.order.value = [*chosen[:place], name, *chosen[place:]]
        self.adder.value = ADD

    def update(self) -> None:
        """Show the chosen rules' sliders in their order, and rebuild the list."""
        chosen = self.order.value
        for name, slider in self.sliders.items():
            slider.layout.display = "flex" if name in chosen else "none"
            slider.layout.order = str(chosen.index(name) if name in chosen else 0)
        self.value = [rule for name in chosen for rule in self.rules_named(name)]

    def rules_named(self, name: str) -> list[Rule]:
        if name in self.extras:
            return [self.extras[name]]
        return BY_NAME[name].rules(self.sliders[name].value)
