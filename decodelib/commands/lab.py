"""decodelib lab"""

import os
from pathlib import Path

from decodelib.model.files import model_folder
from decodelib.teach.lessons import copy_lessons, lesson_notebooks

# JupyterLab reads overrides.json from here. Ours stops it going online for news and updates, and
# frees a lesson's model when its tab is closed.
SETTINGS = Path(__file__).with_name("lab_settings")


def run(folder: Path, copy_only: bool, jupyter_options: list[str]) -> int:
    folder = folder.expanduser().resolve()
    copied = copy_lessons(folder)
    print(f"Lessons are in {folder} ({len(copied)} newly copied; none overwritten).", flush=True)
    if copy_only:
        return 0
    if models := os.environ.get("DECODELIB_MODELS"):  # kernels start in another folder
        os.environ["DECODELIB_MODELS"] = str(Path(models).expanduser().resolve())
    model_folder("gpt2")  # now, with a progress bar, rather than in the middle of lesson 00

    from jupyterlab.labapp import LabApp

    LabApp.serverapp_config = LabApp.serverapp_config | {  # defaults, which options override
        "ip": "127.0.0.1",
        "allow_root": hasattr(os, "geteuid") and os.geteuid() == 0,
    }
    options = [
        f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/lab/tree/{lesson_notebooks()[0].name}",
        f"--LabApp.app_settings_dir={SETTINGS}",
        "--LabApp.extension_manager=readonly",  # the usual one fetches a list of extensions
        "--MappingKernelManager.transport_encryption=auto",
    ]
    LabApp.launch_instance([*options, *jupyter_options])
    return 0
