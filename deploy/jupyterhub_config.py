"""A JupyterHub for one class, on one Linux machine. docs/server.md explains each step."""

import os
from pathlib import Path

c = get_config()  # noqa: F821

# Reachable from this machine only. Put an HTTPS proxy in front of it: passwords pass through.
c.JupyterHub.bind_url = "http://127.0.0.1:8000"

# Students sign in with their own Unix accounts, and only those listed, one name to a line.
roster = Path(__file__).with_name("students.txt")
c.Authenticator.allowed_users = set(roster.read_text(encoding="utf-8-sig").split())

# This runs as the student. It keeps their lessons private and up to date, and gives each kernel
# one thread.
c.Spawner.cmd = ["decodelib", "hub", "--"]
c.Spawner.default_url = "/lab/tree/00_start_here.ipynb"
c.Spawner.http_timeout = 120  # a whole class starts at once
c.Spawner.environment = {
    "DECODELIB_MODELS": os.environ.get("DECODELIB_MODELS", "/srv/decodelib/models"),  # read-only
}
