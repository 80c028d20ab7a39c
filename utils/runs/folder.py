"""The run folder. `metrics.json` is written last, so a folder that has it is whole."""

import os
import platform
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import keras
import numpy as np
import scipy
import tensorflow as tf

from utils import VERSION
from utils.data.writers import write_table
from utils.errors import InputError
from utils.files import as_json, read_json, reading, write_json
from utils.runs.stopping import Record

UNFINISHED = "checkpoints"


def versions() -> dict[str, str]:
    libraries = {library.__name__: library.__version__ for library in (tf, keras, np, scipy)}
    return {"gat-dgi": VERSION, "python": platform.python_version()} | libraries


def new_folder(kind: str, data_name: str) -> Path:
    return Path("runs", f"{kind}-{data_name}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")


def checkpoint(folder: Path, seed: int, candidate: int) -> Path:
    return (
        folder / UNFINISHED / (f"seed-{seed}-candidate-{candidate}.npz" if candidate else f"seed-{seed}.npz")
    )


@contextmanager
def claimed(folder: Path, settings: dict[str, Any], resume: bool) -> Iterator[None]:
    """Claim the folder for these settings. An earlier run is never overwritten."""
    claim = folder / UNFINISHED / "settings.json"
    with _locked(folder):
        _require_free(folder, claim, settings, resume)
        write_json(claim, settings)
        try:
            yield
        except InputError:
            if list(claim.parent.iterdir()) == [
                claim
            ]:  # nothing was trained, so a mended command may have it
                shutil.rmtree(claim.parent)
                with suppress(OSError):
                    folder.rmdir()
            raise


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system lets go of the lock when the process ends, however it ends."""
    with ExitStack() as stack:
        with reading(folder, "a new or empty folder"):
            folder.mkdir(parents=True, exist_ok=True)
            if sys.platform != "win32":
                import fcntl

                stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
                with suppress(OSError):  # some network file systems have no locks
                    try:
                        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        raise InputError(
                            f"Another command is using {folder}. Choose another --out."
                        ) from None
        yield


def _require_free(folder: Path, claim: Path, settings: dict[str, Any], resume: bool) -> None:
    if claim.exists():
        if not resume:
            raise InputError(f"{folder} holds an unfinished run. Add --resume, or choose another --out.")
        with reading(claim, "the settings of an unfinished run"):
            earlier, now = (entry["recipe"] | entry for entry in (read_json(claim), as_json(settings)))
        if changed := [name for name in earlier if name != "recipe" and earlier[name] != now.get(name)]:
            name = changed[0]
            what = "other data" if name == "fingerprint" else f"{name} {earlier[name]}, not {now.get(name)}"
            raise InputError(f"The run in {folder} began with {what}. Resume it with its own command.")
    elif (folder / "metrics.json").exists():
        raise InputError(f"{folder} holds a finished run. Choose another --out.")
    elif any(folder.iterdir()):
        raise InputError(f"{folder} exists, and is not an empty folder. Choose another --out.")


def finish(folder: Path, metrics: dict[str, Any], histories: dict[int, list[Record]]) -> None:
    rows = [
        {"seed": seed, "epoch": epoch} | record
        for seed, history in histories.items()
        for epoch, record in enumerate(history, 1)
    ]
    names = rows[0] if rows else ("seed", "epoch")
    write_table(folder / "history.csv", {name: np.array([row[name] for row in rows]) for name in names})
    write_json(folder / "metrics.json", metrics | {"versions": versions()})
    if not metrics["interrupted"]:
        shutil.rmtree(folder / UNFINISHED)
