"""Finds the lessons, and hands out copies without ever touching a student's work."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the lessons inside the package; a checkout has them beside it.
LESSONS = PACKAGE / "lessons" if (PACKAGE / "lessons").is_dir() else PACKAGE.parent / "notebooks"


def lesson_notebooks() -> list[Path]:
    return sorted(LESSONS.glob("[0-9][0-9]_*.ipynb"))


def lesson_sources() -> list[Path]:
    return sorted(LESSONS.glob("src/[0-9][0-9]_*.py"))


def write_if_absent(path: Path, content: bytes) -> bool:
    """Create a file, unless there is one. Returns whether it did."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(content)
    except OSError:  # a full disk: next time, half a file would pass for the student's own work
        path.unlink()
        raise
    return True


def copy_lessons(folder: Path) -> list[Path]:
    """Copy the lessons that `folder` lacks into it, and return those."""
    return [n for n in lesson_notebooks() if write_if_absent(folder / n.name, n.read_bytes())]
