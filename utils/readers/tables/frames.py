"""A table in memory: a data frame, or a Parquet file."""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import pandas as pd

from utils.data.columns.cells import as_text, with_vectors_spread
from utils.errors import InputError, require_memory
from utils.files import TOO_LARGE, reading

SAMPLE_ROWS = 100


class FrameTable:
    """Offers what `TextTable` does. An index without a name counts only where it may hold the ids."""

    def __init__(self, frame: pd.DataFrame, name: str, index_as: str | None = None) -> None:
        self.name, self.notes = name, list[str]()
        if frame.shape[1] == 0 and not index_as:
            raise InputError(f"There are no columns in {name}.")
        self.has_names = not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
        frame = frame if index_as else frame.dropna(how="all")
        index = [level for level in frame.index.names if level is not None and level not in frame]
        if index_as and frame.index.names == [None]:
            frame, index = frame.rename_axis(index_as), [index_as]
        frame = frame.reset_index(index or None, drop=not index).reset_index(drop=True)
        self.frame = with_vectors_spread(frame.set_axis(column_names([*map(str, frame)], name), axis=1))
        sample = self.frame.iloc[:SAMPLE_ROWS, :SAMPLE_ROWS]
        cells = zip(*(as_text(column) for _, column in sample.items()), strict=True)
        self.first_rows = [[*sample], *map(list, cells)]

    def read(self, header: bool = True) -> pd.DataFrame:
        return self.frame

    def as_written(self, name: str) -> pd.Series:
        return self.frame[name]


def read_parquet(path: Path) -> pd.DataFrame:
    try:
        from pyarrow import parquet
    except ImportError as error:
        raise InputError(f"Reading {path} needs pyarrow. Install it, or the extra 'parquet'.") from error
    with reading(path, "a Parquet file"):
        for file in path.rglob("*.parquet") if path.is_dir() else [path]:
            sizes = parquet.read_metadata(file)
            require_memory(16.0 * sizes.num_rows * sizes.num_columns, f"Reading {path}", TOO_LARGE)
        return pd.read_parquet(path)


def column_names(header: Sequence[str], table: str) -> list[str]:
    # A table that pandas has read and saved again has both an empty name and "Unnamed: 0".
    spare = (name for number in count() if (name := f"Unnamed: {number}") not in header)
    names = [name.strip() or next(spare) for name in header]
    if len(names) > len(set(names)):
        name, times = Counter(names).most_common(1)[0]
        raise InputError(f"{table} has {times} columns named {name!r}. Give each a name of its own.")
    return names
