"""The wiring behind every widget: inputs run the model, controls only redraw."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import ipywidgets as widgets
import torch

from decodelib.show.canvas import WIDTH, Picture
from decodelib.show.cleanup import close_parts, replace_earlier_run
from decodelib.show.controls import row
from decodelib.show.labels import FOR_PNG
from decodelib.show.runner import Runner
from decodelib.show.status import Status
from decodelib.show.theme import BLUE

STYLE = f"""<style>
.decodelib {{ --jp-widgets-font-size: 15px; max-width: {WIDTH + 100}px; }}
.decodelib svg {{ display: block; width: 100%; color: var(--jp-content-font-color1); }}
.decodelib svg text {{ text-rendering: optimizeSpeed; }}
.decodelib .widget-html > .widget-html-content {{ width: 100%; line-height: 22px; }}
.decodelib .widget-slider .noUi-handle {{ border: 2px solid {BLUE}; }}
.decodelib .widget-readout {{ min-width: 52px; }}
</style>"""


class Explorer(widgets.VBox):
    """`compute(**inputs)` makes the data; `view(data, **controls)` turns it into SVG.

    `compute` runs on Enter or on the Run button. It may yield the data as it grows, and then gets
    a Stop button. Each of `buttons` makes new data from the old. `fit` adjusts the controls to new
    data, such as a slider's range to the number of steps.
    """

    def __init__(
        self,
        title: str,
        view: Callable[..., str],
        compute: Callable[..., Any] = lambda: None,
        inputs: Mapping[str, Any] | None = None,
        controls: Mapping[str, Any] | None = None,
        buttons: Mapping[str, Callable[[Any], Any]] | None = None,
        fit: Callable[[Any], None] = lambda data: None,
        run_label: str = "Run",
        below: tuple[Any, ...] = (),
        repaint_every: float = 0,
    ) -> None:
        self.title, self.view, self.compute, self.fit = title, view, compute, fit
        self.inputs, self.controls = dict(inputs or {}), dict(controls or {})
        self.picture = widgets.HTML(layout={"margin": "0"})
        self.status = Status()
        self.runner = Runner(self._show, self.status, repaint_every)
        self.data: Any = None
        self._fitting = False

        first = compute(**values(self.inputs))
        self.buttons: dict[str, widgets.Button] = {}
        if self.inputs:
            self._add_button(run_label, self._run_unless_running, "primary")
        for name, action in (buttons or {}).items():
            self._add_button(name, partial(self._act, action))
        if isinstance(first, Iterator):
            self._add_button("Stop", self.runner.stop)
        self._show(list(first)[-1] if isinstance(first, Iterator) else first)

        for control in self.controls.values():
            control.observe(lambda _: self._redraw(), "value")
            # The kernel would first echo each move back to the browser, ahead of the picture.
            control._value_metadata = control._index_metadata = {"echo_update": False}
        for field in self.inputs.values():
            if isinstance(field, widgets.Text):  # it sends its value on Enter
                field.observe(lambda _: self.run(), "value")
            else:
                field.observe(lambda change: self._remind(change, run_label), "value")
        style = widgets.HTML(STYLE, layout={"display": "none"})
        top = row(*self.inputs.values(), *self.buttons.values())
        middle = row(*self.controls.values()).add_class("decodelib-controls")
        super().__init__([style, top, middle, self.status, self.picture, *below])
        self.add_class("decodelib")

    def run(self) -> None:
        """Compute afresh from the inputs, in place of any run under way."""
        settings = values(self.inputs)
        self.runner.stop()
        self.runner.start(lambda: self.compute(**settings))

    def still(self) -> Picture:
        """The view as it stands, as a PNG."""
        before = FOR_PNG.set(True)
        try:
            svg = self.view(self.data, **values(self.controls))
        finally:
            FOR_PNG.reset(before)
        return Picture.of_svg(svg, f"Explorer: {self.title}")

    def _run_unless_running(self) -> None:
        # Leaving a text box for the Run button has already started the run.
        if not self.status.is_running:
            self.run()

    def _act(self, action: Callable[[Any], Any]) -> None:
        self.runner.start(lambda: action(self.data))

    def _show(self, data: Any) -> None:
        self.data, self._fitting = data, True
        try:
            self.fit(data)
        finally:
            self._fitting = False
        self.picture.value = self.view(data, **values(self.controls))

    def _redraw(self) -> None:
        if self._fitting:
            return
        try:
            with one_thread():
                self.picture.value = self.view(self.data, **values(self.controls))
        except Exception as error:
            self.status.complain(error)
        else:
            if self.status.is_error:
                self.status.say("")

    def _remind(self, change: Any, run_label: str) -> None:
        # On first showing, the browser may send a slider's 0.3 back as 0.30000000000000004.
        is_same = isinstance(change.new, float) and math.isclose(change.old, change.new)
        if not is_same and change.new != "":  # the chat empties its own box
            self.status.say(f"Press {run_label} to apply.")

    def _add_button(self, name: str, action: Callable[..., object], style: str = "") -> None:
        button = widgets.Button(description=name, button_style=style, layout={"width": "auto"})
        button.on_click(lambda _: action())
        self.buttons[name] = button

    def close(self) -> None:
        """Stop, and release the data and every part."""
        if hasattr(self, "runner") and self.comm is not None:
            self.runner.stop()
            close_parts(self)
            self.data = None
        super().close()

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The live widget, and a picture of it for wherever no kernel is running."""
        replace_earlier_run(self)
        data, metadata = self.still()._repr_mimebundle_()
        return super()._repr_mimebundle_(**kwargs) | data, metadata

    def __repr__(self) -> str:
        return f"Explorer({self.title!r})"


@contextmanager
def one_thread() -> Iterator[None]:
    """PyTorch's helper threads spin after their work, on a core that the browser needs."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def values(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: field.value for name, field in fields.items()}
