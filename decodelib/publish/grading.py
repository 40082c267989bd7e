"""Makes `nbgrader autograde` cope with notebooks as students really hand them in."""

import hashlib
import shutil
import tempfile
from collections import defaultdict
from glob import glob
from pathlib import Path
from typing import Any

import nbformat
from nbgrader import converters
from nbgrader.apps import api, autogradeapp
from nbgrader.utils import rmtree

from decodelib.publish.submissions import choose_file, rebuilt

STAMP = "submission.sha256"  # nbgrader copies it to autograded/, where it says what was marked
Key = tuple[str, str]  # an assignment, and a student


def configure(config: Any) -> None:
    """A course's nbgrader_config.py calls this."""
    config.IgnorePattern.pattern = "(?s)."  # or any warning from a test cell would cost its points
    # nbgrader has no setting for this, and its hooks come too late to choose a student's file.
    autogradeapp.Autograde = api.Autograde = Autograde


def notebooks_in(folder: Path, pattern: str = "*.ipynb") -> list[Path]:
    """Without the hidden copies that Jupyter and macOS leave."""
    found = (path for path in folder.glob(pattern) if path.is_file())
    return sorted(p for p in found if not any(s[0] == "." for s in p.relative_to(folder).parts))


class Autograde(converters.Autograde):
    """Grades mended copies. What is in submitted/ is only ever read."""

    def start(self) -> None:
        self.notes: dict[Key, list[str]] = defaultdict(list)
        self.staged: list[Key] = []
        submitted = self.coursedir.submitted_directory
        with tempfile.TemporaryDirectory(prefix=".grading-", dir=self.coursedir.root) as scratch:
            for key in self._expected():
                self._stage(key, self._folder(Path(scratch).name, key))
            self.coursedir.submitted_directory = Path(scratch).name
            try:
                if self.staged:
                    super().start()
            finally:
                self.coursedir.submitted_directory = submitted
                self._report()
        if not self.staged:
            raise converters.NbGraderException(
                f"Nothing to grade in {submitted}/STUDENT/ASSIGNMENT."
            )

    def init_notebooks(self) -> None:
        """nbgrader's own would read a student's name, such as "Ann [late]", as a pattern."""
        folders = (self._folder(self.coursedir.submitted_directory, key) for key in self.staged)
        pattern = f"{self.coursedir.notebook_id}.ipynb"
        self.assignments = {str(f): [*map(str, notebooks_in(f, pattern))] for f in folders}

    def init_destination(self, assignment_id: str, student_id: str) -> bool:
        """A submission that has changed, or whose tests have, is graded again."""
        key = (assignment_id, student_id)
        new = self._folder(self.coursedir.submitted_directory, key) / STAMP
        old = self._folder(self.coursedir.autograded_directory, key) / STAMP
        if old.parent.exists() and not (old.exists() and old.read_text() == new.read_text()):
            self.notes[key].append("It or its tests have changed, so it was graded again.")
            rmtree(str(old.parent))
        return super().init_destination(assignment_id, student_id)

    def _folder(self, step: str, key: Key) -> Path:
        return Path(self.coursedir.format_path(step, key[1], key[0]))

    def _expected(self) -> list[Key]:
        """Every student who has a folder, with every assignment that was asked for."""
        course, root = self.coursedir, Path(self.coursedir.root)
        assignments = glob(course.assignment_id, root_dir=root / course.release_directory)
        if not assignments:
            self.log.error("Run this first: nbgrader generate_assignment %s", course.assignment_id)
        students = glob(course.student_id, root_dir=root / course.submitted_directory)
        excluded = course.student_id_exclude.split(",")
        return sorted((a, s) for a in assignments for s in students if s not in excluded)

    def _stage(self, key: Key, target: Path) -> None:
        course, notes = self.coursedir, self.notes[key]
        folder, stamp = self._folder(course.submitted_directory, key), hashlib.sha256()
        found = notebooks_in(folder, "**/*.ipynb*") or notebooks_in(folder.parent, "*.ipynb*")
        for released in notebooks_in(self._folder(course.release_directory, (key[0], "."))):
            blank = nbformat.read(released, 4)
            if handed_in := choose_file(found, released.name, blank, notes):
                target.mkdir(parents=True, exist_ok=True)
                nbformat.write(rebuilt(handed_in, blank, notes), target / released.name)
            else:
                notes.append(f"NOT GRADED: no notebook has the exercises of {released.name}.")
        if target.exists() and folder.exists():
            others = shutil.ignore_patterns("*.ipynb*")
            shutil.copytree(folder, target, ignore=others, dirs_exist_ok=True)
        if target.exists():
            # The source has the hidden tests.
            for each in (target, self._folder(course.source_directory, (key[0], "."))):
                for file in sorted(path for path in each.rglob("*") if path.is_file()):
                    stamp.update(file.read_bytes())
            (target / STAMP).write_text(stamp.hexdigest())
            self.staged.append(key)

    def _report(self) -> None:
        for key, notes in self.notes.items():
            graded = list(self._folder(self.coursedir.autograded_directory, key).glob("*.ipynb"))
            if key not in self.staged and graded:
                notes.append("The mark of an earlier submission stands.")
            elif key in self.staged and not graded:
                notes.append("NOT GRADED: it did not run to the end. Any earlier mark stands.")
            elif any("CellTimeoutError" in path.read_text("utf-8") for path in graded):
                notes.append("A cell ran out of time, and was stopped.")
        lines = [f"{s}, {a}: {note}" for (a, s), notes in self.notes.items() for note in notes]
        print("\n".join(["Report:", *(lines or ["Nothing unusual."])]))
