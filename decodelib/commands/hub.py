"""decodelib hub: what JupyterHub starts for each student."""

import os
from pathlib import Path

from decodelib.commands.lab import course_options, with_defaults
from decodelib.copies.folder import update_folder

IDLE_SECONDS = 1800  # after which a kernel is stopped, even if its page is open
ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",  # no private copies of models
    "OMP_NUM_THREADS": "1",  # or each kernel takes every core, and all of them crawl
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def run(folder: Path, jupyter_options: list[str]) -> int:
    os.umask(0o077)  # or classmates could read this student's work
    folder = folder.expanduser().resolve()
    update_folder(folder)  # if their disk is full, they need the server in order to clear it
    os.chdir(folder)
    defaults = course_options() | {
        # Other accounts on the machine could otherwise listen to a kernel's output.
        "--MappingKernelManager.transport_encryption": "required",
        "--MappingKernelManager.cull_idle_timeout": IDLE_SECONDS,
        "--MappingKernelManager.cull_connected": True,
    }
    command = ["jupyterhub-singleuser", *with_defaults(jupyter_options, defaults)]
    try:
        os.execvpe(command[0], command, ENVIRONMENT | dict(os.environ))
    except FileNotFoundError:
        raise OSError(
            f"{command[0]} is not on the PATH. This command is for a JupyterHub."
        ) from None
