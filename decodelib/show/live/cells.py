"""What the notebook's cells are doing, and which explorers they show."""

from typing import Any

import ipywidgets as widgets
from IPython import get_ipython


class Cells:
    """There is one for the kernel. ipywidgets keeps a widget until it is closed, so this does."""

    def __init__(self, shell: Any) -> None:
        self.shell, self.is_running = shell, shell is not None  # a cell is importing this
        self.shown: dict[object, tuple[int, list[Any]]] = {}  # cell -> its last run, its explorers
        if shell is not None:
            shell.events.register("pre_run_cell", self.began)
            shell.events.register("post_run_cell", self.ended)

    @property
    def explorers(self) -> list[Any]:
        return [each for _, shown in self.shown.values() for each in shown if each.comm is not None]

    def began(self, _: Any) -> None:
        self.is_running = True

    def ended(self, _: Any) -> None:
        self.is_running = False
        for explorer in self.explorers:  # the cell may have changed a rule that they draw with
            explorer.screen.doubt()

    def show(self, explorer: Any) -> None:
        """Close the explorers that the same cell showed last time, unless a variable holds them."""
        if self.shell is None:
            return
        this_run = self.shell.execution_count
        metadata = getattr(self.shell, "parent_header", {}).get("metadata", {})
        cell = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id", this_run)
        last_run, shown = self.shown.get(cell, (this_run, []))
        if last_run != this_run:
            variables = self.shell.user_ns.items()
            held = [id(explorer), *(id(v) for name, v in variables if not name.startswith("_"))]
            for old in shown:
                if id(old) not in held:
                    old.close()
            shown = []
        self.shown[cell] = (this_run, [*shown, explorer])


def close_parts(widget: Any) -> None:
    inner = (*getattr(widget, "children", ()), *getattr(widget, "spare_parts", ()))
    for part in (*inner, widget.layout, getattr(widget, "style", None)):
        if isinstance(part, widgets.DOMWidget):
            close_parts(part)
        if part is not None:
            part.close()


CELLS = Cells(get_ipython())
