"""A package's public names. The commands put off importing them, so `--help` need not wait for TensorFlow."""

import importlib
import sys
import traceback
from collections.abc import Callable
from typing import Any


def imported_for_command(package: str) -> bool:
    """Whether Python imports the package only on its way to the command. If in doubt, it is not."""
    wanted = f"{package}.cli", f"{package}.__main__"
    importers = (frame for frame, _ in traceback.walk_stack(None) if "frozen" in frame.f_code.co_filename)
    return "keras" not in sys.modules and any(
        frame.f_locals.get(name) in wanted for frame in importers for name in ("name", "mod_name")
    )


def public_names(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a package whose names are those of its module `api`."""

    def find(name: str) -> Any:
        if name == "__all__" or (name != "api" and not name.startswith("_")):
            api = importlib.import_module(".api", package)
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: find("__all__")
