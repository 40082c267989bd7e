"""The edition of a lesson for Colab, where nothing is installed and no file outlasts a session."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from decodelib.copies.stamps import cell_id

INTRODUCTION = (
    "**On Colab,** first choose *Save a copy in Drive* in the File menu, to keep your work. Then "
    "run the next cell, which installs the course. Run it again whenever you get a new runtime. "
    "To run every cell, choose *Run all* in the Runtime menu."
)
UPLOAD = " Before that cell, upload `{}` in the Files pane on the left."
# A link to another notebook leads nowhere there.
LOCAL_LINK = re.compile(r"(?<!!)\[([^\[\]]+)\]\((?!\w+:|#)[^()\s]+\.(?:ipynb|md)(?:#[^()\s]*)?\)")


def requirement(place: str) -> str:
    """What pip should be given for a git URL, a wheel's URL, or a wheel's path on Colab."""
    url = urlsplit(place.removeprefix("git+"))
    if url.scheme in ("http", "https") and "@" in url.netloc:
        raise ValueError("--install has a password or token in it, which every student would see.")
    if re.search(r"['${}\x00-\x1f]", place):  # a notebook or its shell would interpret them
        raise ValueError("--install cannot hold ' $ { } or a line break. In a URL, use %-codes.")
    if url.scheme in ("http", "https") and url.netloc:
        is_file = url.path.endswith((".whl", ".zip", ".tar.gz"))
        return url.geturl() if is_file else f"git+{url.geturl()}"
    if not url.scheme and place.startswith("/content/") and place.endswith(".whl"):
        return place
    raise ValueError(
        f"--install needs a git URL or a wheel's URL that begins with https://, a wheel on this "
        f"machine, or one under /content/ on Colab. {place!r} is none of these."
    )


def colab_edition(lesson: NotebookNode, install: str, upload: Path | None) -> NotebookNode:
    """The lesson, with an installing cell after its title."""
    for cell in lesson.cells:
        if cell.cell_type == "markdown":
            cell.source = LOCAL_LINK.sub(r"\1", cell.source)
        elif cell.metadata.pop("jupyter", {}).get("outputs_hidden"):
            cell.outputs = []  # Colab would not fold it, and it answers a Predict
    note = INTRODUCTION + (UPLOAD.format(upload.name) if upload else "")
    code = (
        f"%pip install --quiet --no-deps '{install}'\n"
        "from decodelib.colab import prepare\n\n"
        "prepare()"
    )
    after_title = 1 if lesson.cells and lesson.cells[0].cell_type == "markdown" else 0
    added = [new_markdown_cell(note, id=cell_id(note)), new_code_cell(code, id=cell_id(code))]
    lesson.cells[after_title:after_title] = added
    return lesson
