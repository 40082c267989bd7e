"""Finds the lessons and their sources."""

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
