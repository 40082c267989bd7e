"""decodelib lab"""

import os
from pathlib import Path

from decodelib.model.files import model_folder
from decodelib.teach.lessons import copy_lessons, lesson_notebooks

# JupyterLab reads overrides.json from here. Ours stops it going online for news and updates, and
# frees a lesson's model when its tab is closed.
SETTINGS = Path(__file__).with_name("lab_settings")
# Closing the browser's tab tells the server nothing. A kernel with no page is stopped after this.
ABANDONED_SECONDS = 600


def trust(notebooks: list[Path]) -> None:
    """Sign our own lessons. JupyterLab strips the styles from an unsigned notebook's pictures."""
    import nbformat
    from nbformat.sign import NotebookNotary

    with NotebookNotary() as notary:
        for path in notebooks:
            notary.sign(nbformat.read(path, nbformat.NO_CONVERT))


def run(folder: Path, copy_only: bool, jupyter_options: list[str]) -> int:
    folder = folder.expanduser().resolve()
    copied = copy_lessons(folder)
    print(f"Lessons are in {folder} ({len(copied)} newly copied; none overwritten).", flush=True)
    if copied:
        trust(copied)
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
    defaults = {
        "--ServerApp.root_dir": folder,
        "--LabApp.default_url": f"/lab/tree/{lesson_notebooks()[0].name}",
        "--LabApp.app_settings_dir": SETTINGS,
        "--LabApp.extension_manager": "readonly",  # the usual one fetches a list of extensions
        "--MappingKernelManager.transport_encryption": "auto",
        "--MappingKernelManager.cull_idle_timeout": ABANDONED_SECONDS,
        "--MappingKernelManager.cull_interval": 60,
    }
    given = {option.partition("=")[0] for option in jupyter_options}
    options = [f"{name}={value}" for name, value in defaults.items() if name not in given]
    LabApp.launch_instance([*options, *jupyter_options])
    return 0
