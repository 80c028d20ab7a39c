"""A package's public names, imported on first use so that `--help` need not wait for TensorFlow."""

import importlib
from collections.abc import Callable
from typing import Any


def public_names(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a package whose names are those of its module `api`."""

    def find(name: str) -> Any:
        if name == "process":  # the originals' preprocessing needs no TensorFlow
            return importlib.import_module(".process", __package__)
        if name == "__all__" or (name != "api" and not name.startswith("_")):
            api = importlib.import_module(".api", package)
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: find("__all__")
