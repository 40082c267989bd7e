"""What the commands that build from lesson sources have in common."""

from collections.abc import Sequence
from pathlib import Path

from decodelib.advice import command
from decodelib.teach.lessons import SOURCES


def chosen_sources(folder: Path | None, only: Sequence[str]) -> dict[Path, Path]:
    """Each source, and its path within its folder. All are read now, so that none fails late."""
    try:
        from decodelib.publish.sources import find_sources, read_cells
    except ModuleNotFoundError as error:
        fix = command("pip", "install", ".[author]")
        raise ValueError(f"{error}. In the course's folder, run: {fix}") from None
    folder = (folder or SOURCES).expanduser().resolve()
    sources = find_sources(folder, only)
    for source in sources:
        read_cells(source)
    return {source: source.relative_to(folder) for source in sources}
