"""Twenty kernels at once as on a shared server: one thread each, and one read-only model folder."""

import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import nbformat
import numpy as np
import psutil
from jupyter_client.blocking import BlockingKernelClient
from jupyter_client.manager import start_new_kernel

from benchmarks.report import Row
from decodelib.commands.download import sound_copy
from decodelib.teach.lessons import LESSONS

KERNELS, TOKENS = 20, 32
LOAD = "import decodelib as dl; lm = dl.load('gpt2')"
WRITE = f"dl.generate(lm, 'Once', [dl.MinLength({TOKENS}), dl.TopP(0.9)], {TOKENS});"
LESSON = LESSONS / "04_top_k_top_p.ipynb"


def execute(client: BlockingKernelClient, code: str) -> None:
    reply = client.execute(code, reply=True, timeout=1800)["content"]
    if reply["status"] != "ok":
        raise RuntimeError(reply)


def together(clients: list[BlockingKernelClient], code: str) -> float:
    with ThreadPoolExecutor(len(clients)) as pool:
        begun = time.perf_counter()
        list(pool.map(execute, clients, [code] * len(clients)))
        return time.perf_counter() - begun


def memory(work: str, kernels: list[psutil.Process], target: float | None = None) -> Iterator[Row]:
    """Against a kernel's whole size, which is what it would need if it shared nothing."""
    sizes = [kernel.memory_full_info() for kernel in kernels]
    own, share, whole = np.array([(each.uss, each.pss, each.rss) for each in sizes]).T / 1e6
    goal = target and float(np.median(whole)) / target
    yield Row(f"A further kernel, {work}", own, "its whole size", whole, goal, "MB", 1)
    total, unshared = np.array([share.sum()]), np.array([whole.sum()])
    yield Row(f"All {len(kernels)}, {work}", total, "their whole sizes", unshared, None, "MB", 1)


def rows() -> Iterator[Row]:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sound_copy("gpt2", scratch / "gpt2").chmod(0o555)

        def start(**environment: str) -> tuple[BlockingKernelClient, psutil.Process]:
            manager, client = start_new_kernel(env=os.environ | environment)
            stack.callback(manager.shutdown_kernel, now=True)
            stack.callback(client.stop_channels)
            execute(client, f"{LOAD}; {WRITE}")
            return client, psutil.Process(manager.provisioner.pid)

        server = {"OMP_NUM_THREADS": "1", "DECODELIB_MODELS": str(scratch)}
        accounts = [start(**server, XDG_CACHE_HOME=f"{scratch}/{n}") for n in range(KERNELS)]
        students, kernels = map(list, zip(*accounts, strict=True))
        yield from memory("with GPT-2", kernels, target=350)

        peers = {
            "a laptop's kernel, all cores": [start()[0]],
            "a laptop's kernel, one thread": [start(OMP_NUM_THREADS="1")[0]],
            "one of them alone": students[:1],
        }
        groups = [students, *peers.values()]
        runs = [[together(each, WRITE) / len(each) / TOKENS for each in groups] for _ in range(3)]
        ours, *others = np.array(runs).T
        for name, times in zip(peers, others, strict=True):
            yield Row(f"A token, {KERNELS} kernels at once", ours, name, times, 0.7)

        for cell in nbformat.read(LESSON, 4).cells:
            if cell.cell_type == "code":
                together(students, cell.source)
        yield from memory(f"after lesson {LESSON.name[:2]}", kernels)
