"""Bring a student's whole folder up to date, and say what was done."""

import sys
from collections import defaultdict
from pathlib import Path

from decodelib.copies.upgrading import update
from decodelib.teach.lessons import LESSONS, course_notebooks


def update_folder(folder: Path) -> bool:
    """Returns whether every file could be read and written."""
    folder.mkdir(parents=True, exist_ok=True)
    kinds, failures = [], defaultdict(list)
    for original in course_notebooks():
        name = original.relative_to(LESSONS)
        try:
            kind, detail = update(folder / name, original)
        except OSError as error:
            failures[error.strerror].append(name)
            continue
        kinds.append(kind)
        if detail:
            print(f"{kind.capitalize()} {name}. {detail}")
    words = {
        "copied": "newly copied",
        "refreshed": "untouched and refreshed",
        "upgraded": "upgraded",
        "current": "already up to date",
        "left": "left alone",
    }
    counts = [f"{kinds.count(kind)} {words[kind]}" for kind in words if kind in kinds]
    print(f"Lessons are in {folder} ({', '.join(counts) or 'none written'}).", flush=True)
    for reason, names in failures.items():
        which = f"{names[0]} and {len(names) - 1} more" if names[1:] else names[0]
        advice = "No file of yours was harmed. Free some space or allow writing, and start again."
        print(f"Could not update {which}: {reason}. {advice}", file=sys.stderr)
    return not failures
