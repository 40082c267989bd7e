"""Runs a lesson in a fresh kernel, to get its outputs."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbconvert.filters import strip_ansi
from nbformat import NotebookNode

from decodelib.publish.editions import METADATA
from decodelib.show.live.explorer import WIDGET_VIEW

CELL_SECONDS = 900


def execute(notebook: NotebookNode, source: Path) -> NotebookNode:
    """Beside its source, so that it finds any module or file that it needs."""
    client = NotebookClient(
        notebook,
        timeout=CELL_SECONDS,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
    )
    try:
        client.execute(cwd=source.parent)
    except CellExecutionError as error:
        raise ValueError(f"{source} does not run. {strip_ansi(str(error))}") from None
    notebook.metadata = nbformat.from_dict(METADATA)  # without this machine's versions
    return notebook


def drop_widgets(notebook: NotebookNode) -> NotebookNode:
    """With no kernel a widget shows only an error. Its picture stays in its place."""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [
                o for o in cell.outputs if "data" not in o or o.data.keys() - {WIDGET_VIEW}
            ]
    return notebook
