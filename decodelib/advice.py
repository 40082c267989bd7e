"""Commands for a message to suggest, written so that they run as they are in the user's shell."""

import shlex
import shutil
import sys
import sysconfig
from pathlib import Path


def command_line(*words: str | Path) -> str:
    if sys.platform == "win32":  # cmd.exe has no single quotes, and its own special characters
        import mslex

        return mslex.join(list(map(str, words)))
    return shlex.join(map(str, words))


def command(program: str, *words: str | Path) -> str:
    """Run decodelib or pip in this environment, which `make lab` leaves off the PATH."""
    found = shutil.which(program)
    is_ours = found is not None and Path(found).parent == Path(sysconfig.get_path("scripts"))
    return command_line(*([program] if is_ours else [sys.executable, "-m", program]), *words)
