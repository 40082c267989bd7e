"""decodelib homework"""

import copy
from collections.abc import Sequence
from pathlib import Path

import nbformat

from decodelib.advice import command
from decodelib.commands.authoring import chosen_sources
from decodelib.writing import write_if_absent

CONFIG = b"""c = get_config()  # noqa: F821
c.CourseDirectory.course_id = "decoding"
c.ExecutePreprocessor.timeout = 120  # seconds for a cell; the first one imports torch
"""
GRADING = b"""
# Grade misnamed, rearranged and resubmitted notebooks too, and end with a report.
from decodelib.publish.grading import configure

configure(get_config())
"""


def run(folder: Path, sources: Path | None, only: Sequence[str]) -> int:
    chosen, folder = chosen_sources(sources, only), folder.expanduser()

    from decodelib.publish.homework import homework

    assignments = {source: notebook for source in chosen if (notebook := homework(source))}
    if sources:  # the course's own are tested already
        from decodelib.publish.running import execute

        for source, notebook in assignments.items():
            try:
                execute(copy.deepcopy(notebook), source)
            except ValueError as error:
                raise ValueError(
                    f"{error}\nAs homework, it has only the cells tagged given."
                ) from None

    config = folder / "nbgrader_config.py"
    write_if_absent(config, CONFIG + GRADING)
    if b"decodelib.publish.grading" not in config.read_bytes():
        with config.open("ab") as file:
            file.write(GRADING)
        print(f"Added decodelib's grading to the end of {config}.")
    added, differing = [], []
    for source, notebook in assignments.items():
        path = folder / "source" / source.stem / f"{source.stem}.ipynb"
        content = nbformat.writes(notebook).encode()
        if write_if_absent(path, content):
            added.append(source.stem)
        elif path.read_bytes() != content:
            differing.append(source.stem)
    print(f"{len(added)} added to the assignments in {folder}; none overwritten.")
    if differing:
        print(
            "These differ from their lessons. Move one's folder out of source/ to get it afresh:",
            *differing,
        )
    if added:
        print(f"In that folder, try: {command('nbgrader', 'generate_assignment', added[0])}")
    return 0
