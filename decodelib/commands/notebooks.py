"""decodelib notebooks"""

from collections.abc import Sequence
from pathlib import Path

import nbformat

from decodelib.commands.authoring import chosen_sources


def run(folder: Path, sources: Path | None, only: Sequence[str], replace: bool) -> int:
    chosen = chosen_sources(sources, only)

    from decodelib.publish.editions import lesson
    from decodelib.publish.running import drop_widgets, execute

    for source, place in chosen.items():
        path = folder.expanduser() / place.with_suffix(".ipynb")
        if path.exists() and not replace:
            print(f"Kept {path}. To build it afresh, add --replace.")
            continue
        execute(lesson(source, "solved"), source)  # the solutions must pass, and the claims hold
        notebook = drop_widgets(execute(lesson(source, "student"), source))
        path.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(notebook, path)
        print(f"Wrote {path}.", flush=True)
    return 0
