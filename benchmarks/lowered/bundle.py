"""One npz file of steps: a JSON text, and each distinct array once, under its hash."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

Step = dict[str, Any]  # JSON's values and arrays

CHECKED_STEPS = 3
CHECKED_VALUES = 20_000  # of each array


def spread(array: np.ndarray) -> np.ndarray:
    """Values from all over an array, few enough to keep the bundle small."""
    return array.ravel()[np.linspace(0, array.size - 1, min(array.size, CHECKED_VALUES)).astype(int)]


def write(path: Path, steps: dict[str, Step]) -> None:
    arrays: dict[str, Any] = {}

    def stored(array: np.ndarray) -> dict[str, str]:
        key = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()[:16]
        arrays[key] = array
        return {"array": key}

    text = np.frombuffer(json.dumps(steps, default=stored).encode(), np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, steps=text, **arrays)


def read(path: Path) -> dict[str, Step]:
    with np.load(path) as arrays:
        text = arrays["steps"].tobytes()
        return json.loads(text, object_hook=lambda item: arrays[item["array"]] if "array" in item else item)
