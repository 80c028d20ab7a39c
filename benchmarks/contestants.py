"""Who is timed, and running one of them in a process of its own, within limits of time and memory."""

import json
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.environments import OURS, SPEKTRAL, TORCH, Environment

TIME_LIMIT = 300  # seconds, with start-up and warm-up
MEMORY_SHARE = 0.85  # of what is free at the start

Result = dict[str, Any]  # what `benchmarks.timing` measured, or {"failure": why}


@dataclass(frozen=True)
class Contestant:
    title: str
    environment: Environment
    module: str
    suffix: str = ""  # of the function's name, where one module holds two set-ups

    @property
    def is_peer(self) -> bool:
        return self.environment is not OURS

    def run(self, work: str, inputs: Path, peers: Path) -> Result:
        result, log = inputs.with_name("result.json"), inputs.with_name("log.txt")
        arguments = self.module, work + self.suffix, inputs, result
        try:
            with log.open("w") as file:
                process = self.environment.start(
                    peers, "benchmarks.timing", *arguments, stdout=file, stderr=file
                )
        except subprocess.CalledProcessError:
            return {"failure": "not installed"}
        if failure := _wait(process):
            print(log.read_text(errors="replace")[-3000:], end="", file=sys.stderr)
            return {"failure": failure}
        return json.loads(result.read_text())


def _wait(process: subprocess.Popen) -> str | None:
    """Why the process failed, if it did."""
    deadline = time.monotonic() + TIME_LIMIT
    memory_limit = MEMORY_SHARE * psutil.virtual_memory().available
    try:
        while process.poll() is None:
            if time.monotonic() > deadline:
                return "out of time"
            with suppress(psutil.NoSuchProcess):
                if psutil.Process(process.pid).memory_info().rss > memory_limit:
                    return "out of memory"
            time.sleep(0.1)
    finally:
        process.kill()
        process.wait()
    # The kernel answers a lack of memory with SIGKILL.
    return {0: None, -signal.SIGKILL: "out of memory"}.get(process.returncode, "failed")


CONTESTANTS = {
    "ours": Contestant("Ours", OURS, "benchmarks.ours"),
    "ours-plain": Contestant("Ours, plain SparseTensor", OURS, "benchmarks.ours", "_plain"),
    "pyg": Contestant("PyG", TORCH, "benchmarks.peers.pyg"),
    "pyg-sparse": Contestant("PyG, sparse features", TORCH, "benchmarks.peers.pyg", "_sparse_features"),
    "dgl": Contestant("DGL", TORCH, "benchmarks.peers.dgl"),
    "spektral": Contestant("Spektral", SPEKTRAL, "benchmarks.peers.spektral"),
    "spektral-sparse": Contestant(
        "Spektral, sparse features", SPEKTRAL, "benchmarks.peers.spektral", "_sparse_features"
    ),
}
