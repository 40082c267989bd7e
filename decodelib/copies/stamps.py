"""A copy's stamp records what was handed out, so that the student's work can be told from it."""

import hashlib
import json
from pathlib import Path
from typing import TypedDict

from nbformat import NotebookNode

KEY = "decodelib"  # in a notebook's metadata
# Release 0.1.0 stamped nothing. These are the stamps that its copies would have had.
RELEASED = Path(__file__).with_name("released.json")


class Stamp(TypedDict):
    cells: list[str]  # their ids, which come from their text
    content: str  # a hash of the cells, with their outputs


def cell_id(source: str, occurrence: int = 1) -> str:
    """The id that a lesson gives to a cell with this text."""
    text = source.replace("\r\n", "\n")
    return hashlib.sha256(f"{occurrence}{text}".encode(errors="replace")).hexdigest()[:8]


def content_hash(notebook: NotebookNode) -> str:
    return hashlib.sha256(json.dumps(notebook.cells, sort_keys=True).encode()).hexdigest()[:16]


def new_stamp(lesson: NotebookNode) -> Stamp:
    return {"cells": [cell.id for cell in lesson.cells], "content": content_hash(lesson)}


def stamp_of(copy: NotebookNode, name: str) -> Stamp:
    match copy.metadata.get(KEY):
        case {"cells": list(cells), "content": str(content)}:
            return {"cells": cells, "content": content}
    return json.loads(RELEASED.read_bytes()).get(name, {"cells": [], "content": ""})
