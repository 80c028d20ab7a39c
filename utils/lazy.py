"""A package's public names. The commands put off importing them, so `--help` need not wait for TensorFlow."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

COMMANDS = ("gat", "dgi", "execute_cora", "execute_cora_sparse", "execute_dgi")


def started_as_command() -> bool:
    program = sys.orig_argv[-len(sys.argv) :][:1]  # the script, or the module after -m
    return any(Path(name).stem in COMMANDS for name in program)


def public_names(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a package whose names are those of its module `api`."""

    def find(name: str) -> Any:
        if name == "__all__" or (name != "api" and not name.startswith("_")):
            api = importlib.import_module(".api", package)
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: find("__all__")
