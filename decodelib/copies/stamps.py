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
    name: str  # of the lesson's file
    cells: list[str]  # their ids, which come from their text
    content: str  # a hash of the cells, with their outputs


def cell_id(source: str, occurrence: int = 1) -> str:
    """The id that a lesson gives to a cell with this text."""
    text = source.replace("\r\n", "\n")
    return hashlib.sha256(f"{occurrence}{text}".encode(errors="replace")).hexdigest()[:8]


def content_hash(notebook: NotebookNode) -> str:
    return hashlib.sha256(json.dumps(notebook.cells, sort_keys=True).encode()).hexdigest()[:16]


def new_stamp(lesson: NotebookNode, name: str) -> Stamp:
    return {
        "name": name,
        "cells": [each.id for each in lesson.cells],
        "content": content_hash(lesson),
    }


def stamp_of(copy: NotebookNode, latest: Stamp) -> Stamp | None:
    """Its own, or else that of the lesson with which it shares the most cells, if any."""
    match copy.metadata.get(KEY):
        case {"name": str(name), "cells": list(cells), "content": str(content)}:
            return {"name": name, "cells": cells, "content": content}
    ids = {cell_id(cell.source) for cell in copy.cells}
    known: list[Stamp] = [*json.loads(RELEASED.read_bytes()), latest]
    likest = max(known, key=lambda stamp: len(ids.intersection(stamp["cells"])))
    return likest if ids.intersection(likest["cells"]) else None
