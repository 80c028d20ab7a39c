"""Tables of results, safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from utils.errors import InputError

BLOCK_CELLS = 1 << 18
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_table(path: str | Path, columns: Mapping[str, np.ndarray]) -> None:
    """Write CSV, or TSV to a `.tsv`. The file appears whole or not at all.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    path = Path(path)
    arrays = [np.asarray(column) for column in columns.values()]
    if len({array.shape for array in arrays}) != 1 or arrays[0].ndim != 1:
        raise ValueError(f"Columns must be flat and equally long, not {[array.shape for array in arrays]}.")
    step = max(1, BLOCK_CELLS // len(arrays))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
            draft = Path(scratch, path.name)
            with draft.open("w", encoding="utf-8", newline="") as file:
                delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
                writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
                writer.writerow(map(_as_text, columns))
                for start in range(0, len(arrays[0]), step):
                    writer.writerows(zip(*(_cells(a[start : start + step]) for a in arrays), strict=True))
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Choose another path.") from error


def _cells(values: np.ndarray) -> list[object]:
    if values.dtype.kind in "biu":
        return values.tolist()
    if values.dtype.kind == "f":
        return values.astype(str).tolist()  # the fewest digits that give the same float32 back
    return list(map(_as_text, values.astype(str).tolist() if values.dtype.kind == "S" else values.tolist()))


def _as_text(value: object) -> str:
    text = str(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) and not _PLAIN_NUMBER.fullmatch(text) else text
