"""Finds the lessons, and hands out copies without ever touching a student's work."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the lessons inside the package; a checkout has them beside it.
LESSONS = PACKAGE / "lessons" if (PACKAGE / "lessons").is_dir() else PACKAGE.parent / "notebooks"
SOURCES = LESSONS / "src"
PROJECTS = "projects"  # the folder, beside the lessons and beside their sources


def in_order(folder: Path, suffix: str) -> list[Path]:
    """Any primer, then the lessons, then the projects."""
    lessons = sorted(folder.glob(f"*{suffix}"), key=lambda p: (p.name[:6] != "primer", p.name))
    return lessons + sorted((folder / PROJECTS).glob(f"*{suffix}"))


def course_notebooks() -> list[Path]:
    return in_order(LESSONS, ".ipynb")


def course_sources() -> list[Path]:
    return in_order(SOURCES, ".py")


def lesson_notebooks() -> list[Path]:
    """Just the numbered lessons."""
    return sorted(LESSONS.glob("[0-9][0-9]_*.ipynb"))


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
    """Copy the lessons that `folder` lacks into it, and return those copies."""
    places = {folder / each.relative_to(LESSONS): each for each in course_notebooks()}
    return [place for place, each in places.items() if write_if_absent(place, each.read_bytes())]
