"""Tables of results, safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from utils.files import replacing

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
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(
            file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",", lineterminator="\n"
        )
        writer.writerow(map(_as_text, columns))
        for start in range(0, len(arrays[0]), step):
            writer.writerows(zip(*(_cells(array[start : start + step]) for array in arrays), strict=True))


def embedding_files(path: Path) -> list[Path]:
    """An array has no place for the ids, so they go in a table beside it."""
    return [path, path.with_name(f"{path.stem}_ids.csv")] if path.suffix.lower() == ".npy" else [path]


def write_embeddings(path: Path, ids: np.ndarray, embeddings: np.ndarray) -> None:
    *array, table = embedding_files(path)
    if array:
        with replacing(path) as draft, draft.open("wb") as file:
            np.save(file, embeddings)
    values = {} if array else {f"h{place}": column for place, column in enumerate(embeddings.T)}
    write_table(table, {"id": ids} | values)


def _cells(values: np.ndarray) -> list[object]:
    if values.dtype.kind in "biu":
        return values.tolist()
    if values.dtype.kind == "f":
        return values.astype(str).tolist()  # the fewest digits that give the same float32 back
    return list(map(_as_text, values.astype(str).tolist() if values.dtype.kind == "S" else values.tolist()))


def _as_text(value: object) -> str:
    text = str(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) and not _PLAIN_NUMBER.fullmatch(text) else text
