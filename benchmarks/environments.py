"""The peers' virtual environments, whose libraries cannot share one with ours."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DEFAULT_FOLDER = ROOT / ".peers"
# Ours keeps its memory between steps, so glibc is told to keep the peers'.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}


@dataclass(frozen=True)
class Environment:
    name: str
    installs: tuple[str, ...] = ()  # the arguments of each `pip install`; none for the running Python
    variables: dict[str, str] = field(default_factory=dict)

    def python(self, folder: Path) -> Path:
        """The interpreter, after making the environment in `folder` if it is missing."""
        if not self.installs:
            return Path(sys.executable)
        home = folder.resolve() / self.name
        python, unfinished = home / "bin" / "python", home / "unfinished"
        if unfinished.exists() or not python.exists():
            print(f"Installing the {self.name} peers in {home}", file=sys.stderr)
            home.mkdir(parents=True, exist_ok=True)
            unfinished.touch()
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            for arguments in self.installs:
                subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments.split()], check=True)
            unfinished.unlink()
        return python

    def start(self, folder: Path, module: str, *arguments: str | Path, **options: Any) -> subprocess.Popen:
        """Start `python -m module` on the CPU, which is all that the peers are set up for."""
        variables = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "TF_CPP_MIN_LOG_LEVEL": "3", **self.variables}
        command = [self.python(folder), "-m", module, *arguments]
        return subprocess.Popen(command, cwd=ROOT, env=variables, **options)


OURS = Environment("ours")
TORCH = Environment(
    "torch",
    (
        "torch==2.13.0 torch_geometric packaging pandas scipy networkx requests psutil tqdm",
        "--no-deps dgl==1.1.3",
    ),
    {"DGLBACKEND": "pytorch"} | KEEP_MEMORY,
)
SPEKTRAL = Environment(
    "spektral", ("tensorflow-cpu tf-keras spektral",), {"TF_USE_LEGACY_KERAS": "1"} | KEEP_MEMORY
)
