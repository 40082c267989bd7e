"""What JupyterHub starts for a student, and the files that ask for it."""

import json
import os
import runpy
import shutil
import sys

import pytest
import yaml
from traitlets.config import Config

from decodelib.cli import parser
from tests.helpers import ROOT, run

KUBERNETES = ROOT / "deploy" / "kubernetes"
VALUES = yaml.safe_load((KUBERNETES / "values.yaml").read_text())
RECORDER = f"""#!{sys.executable}
import json, os, sys
open("new", "w").close()
print(json.dumps([os.getcwd(), sys.argv[1:], dict(os.environ)]))
"""


def one_machines_command(folder):
    (folder / "students.txt").write_text("ana")
    config = Config()
    path = shutil.copy(ROOT / "deploy" / "jupyterhub_config.py", folder)
    runpy.run_path(path, {"get_config": lambda: config})
    return config.Spawner.cmd


@pytest.mark.parametrize("hub", ["one machine", "a cluster"])
def test_a_student_gets_private_lessons_one_thread_and_culling(tmp_path, hub):
    words = one_machines_command(tmp_path) if hub == "one machine" else VALUES["singleuser"]["cmd"]
    words = [word.replace("/home/jovyan", str(tmp_path)) for word in words]
    (tmp_path / "jupyterhub-singleuser").write_text(RECORDER)
    (tmp_path / "jupyterhub-singleuser").chmod(0o755)
    path = os.pathsep.join([str(tmp_path), os.path.dirname(sys.executable)])
    own = "--MappingKernelManager.cull_idle_timeout=5"
    result = run(*words, own, env={"HOME": str(tmp_path), "PATH": path})
    folder, options, environment = json.loads(result.stdout.splitlines()[-1])

    lessons = tmp_path / "lessons"
    assert folder == str(lessons) and (lessons / "00_start_here.ipynb").exists()
    assert all(path.stat().st_mode & 0o077 == 0 for path in (lessons, *lessons.rglob("*")))
    assert environment["OMP_NUM_THREADS"] == environment["HF_HUB_OFFLINE"] == "1"
    assert "--MappingKernelManager.transport_encryption=required" in options
    assert [each for each in options if "cull_idle_timeout" in each] == [own]


def test_the_cluster_reads_the_volume_that_its_job_fills_and_lets_nobody_in_unlisted():
    claim, job = yaml.safe_load_all((KUBERNETES / "models.yaml").read_text())
    user, (filler,) = VALUES["singleuser"], job["spec"]["template"]["spec"]["containers"]
    (volume,), (mount,) = user["storage"]["extraVolumes"], user["storage"]["extraVolumeMounts"]
    assert volume["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
    assert mount["readOnly"] and mount["mountPath"] == user["extraEnv"]["DECODELIB_MODELS"]
    assert filler["image"] == "{name}:{tag}".format(**user["image"])
    download = parser().parse_args(filler["args"][1:])
    assert download.every and str(download.to) == filler["volumeMounts"][0]["mountPath"]
    config = VALUES["hub"]["config"]
    assert config["JupyterHub"]["authenticator_class"] != "dummy"
    assert config["Authenticator"] == {"allow_all": False, "allowed_users": []}
