"""A JupyterHub for one class, on one Linux machine. docs/server.md explains each step."""

import os
from pathlib import Path

from decodelib.commands.lab import SETTINGS

c = get_config()  # noqa: F821

# Reachable from this machine only. Put an HTTPS proxy in front of it: passwords pass through.
c.JupyterHub.bind_url = "http://127.0.0.1:8000"

# Students sign in with their own Unix accounts, and only those listed, one name to a line.
roster = Path(__file__).with_name("students.txt")
c.Authenticator.allowed_users = set(roster.read_text(encoding="utf-8-sig").split())

# This runs as the student, so the lessons are theirs, and a later start never overwrites them.
start = [
    "umask 077",  # or classmates could read their work
    "decodelib lab --copy-only ~/lessons",
    "cd ~/lessons",
    'exec jupyterhub-singleuser "$@"',
]
c.Spawner.cmd = ["sh", "-c", " && ".join(start), "sh"]
c.Spawner.default_url = "/lab/tree/00_start_here.ipynb"
c.Spawner.http_timeout = 120  # a whole class starts at once
c.Spawner.environment = {
    "DECODELIB_MODELS": os.environ.get("DECODELIB_MODELS", "/srv/decodelib/models"),  # read-only
    "HF_HUB_OFFLINE": "1",  # no private copies of models
    "OMP_NUM_THREADS": "1",  # or each kernel takes every core, and all of them crawl
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
c.Spawner.args = [
    # Other accounts on the machine could otherwise listen to a kernel's output.
    "--MappingKernelManager.transport_encryption=required",
    # Each open lesson holds its own model in memory. Free it after half an hour unused.
    "--MappingKernelManager.cull_idle_timeout=1800",
    "--MappingKernelManager.cull_connected=True",
    f"--LabApp.app_settings_dir={SETTINGS}",  # and as soon as its tab is closed
    "--LabApp.extension_manager=readonly",
]
