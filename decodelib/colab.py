"""What a lesson's first cell does on Colab, once decodelib itself is installed."""

import importlib
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from decodelib.requirements import unmet

UNUSED = {"jupyterlab"}  # and installing it would replace the kernel that is running


def prepare() -> None:
    """Add the packages that are missing. Replace none, for that would need a restart."""
    wrong = {need: found for need, found in unmet("hf").items() if need.name not in UNUSED}
    if missing := [f"{need.name}{need.specifier}" for need, found in wrong.items() if not found]:
        add(missing)
    for need, found in wrong.items():
        if found:
            print(f"This runtime has {need.name} {found}; the course is for {need.specifier}.")
    print("Ready.")


def add(packages: list[str]) -> None:
    # In reverse, so that of two copies of a package the one that Python would import counts.
    present = {each.name: each.version for each in reversed(list(metadata.distributions()))}
    with tempfile.TemporaryDirectory() as scratch:
        pins = Path(scratch, "pins.txt")
        pins.write_text("".join(f"{name}=={version}\n" for name, version in present.items()))
        command = [sys.executable, "-m", "pip", "install", "--constraint", str(pins), *packages]
        result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"pip could not add {', '.join(packages)}:\n{result.stderr}")
    importlib.invalidate_caches()
