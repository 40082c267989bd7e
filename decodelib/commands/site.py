"""decodelib site"""

from collections.abc import Sequence
from pathlib import Path

from decodelib.commands.authoring import chosen_sources


def run(folder: Path, sources: Path | None, only: Sequence[str], title: str) -> int:
    chosen = chosen_sources(sources, only)

    from decodelib.publish.site import build

    build(folder.expanduser(), list(chosen), title)
    print(f"Open {folder / 'index.html'}")
    return 0
