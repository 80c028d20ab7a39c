"""Delimited text as people and spreadsheets write it: where the table starts, and what splits its cells."""

import csv
import io
import mmap
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.io.common import get_handle

from utils.data.blocks import map_blocks
from utils.errors import InputError
from utils.files import open_zip, reading

EXPECTED = "a table with the same number of cells in each row, split by commas, tabs, semicolons or spaces"
DELIMITERS = "\t;,|"  # commas after semicolons, beside which they are decimal marks
SAMPLE_ROWS = 100


class TextTable:
    """A text file, possibly compressed. `first_rows` start below any title and comments."""

    def __init__(self, path: str | Path, comment: str = "# ") -> None:
        self.path = Path(path)
        self.notes: list[str] = []
        with reading(path, EXPECTED):
            self._data = _contents(self.path)
            if self._data.find(b"\n") < 0:  # the parser miscounts blank lines that end in a lone CR
                self._data = self._data[:].replace(b"\r", b"\n")
            lines = self._first_lines(comment)
            self.delimiter = _delimiter([line for _, line in lines])
            rows = [(end, _cells(line, self.delimiter)) for end, line in lines]
        rows = [(end, cells) for end, cells in rows if any(cells)]
        if not rows:
            raise InputError(f"{path} is empty. It needs a header, or rows.")
        start = next((row for row, (_, cells) in enumerate(rows) if not _is_title(cells)), 0)
        if start:
            self.notes.append(f"Skipped the title {max(rows[0][1])!r} in {self.path.name}.")
        self._lines_above = len(self._data[: rows[start][0]].splitlines()) - 1
        self._blank_comments(comment.encode(), rows[start][0])
        sample = [cells for _, cells in rows[start:]]
        # Spreadsheets leave empty columns around a table.
        self._filled = [i for i in range(len(sample[0])) if any(any(row[i : i + 1]) for row in sample)]
        self.first_rows = [["".join(row[i : i + 1]) for i in self._filled] for row in sample]

    def _first_lines(self, comment: str) -> list[tuple[int, str]]:
        """The first lines that are not blank or comments, each with the offset of its end."""
        lines = ((m.end(), m[0].decode("utf-8-sig")) for m in re.finditer(rb"[^\r\n]+", self._data))
        kept = ((end, line) for end, line in lines if line.strip() and not line.startswith(comment))
        return list(islice(kept, SAMPLE_ROWS))

    def _blank_comments(self, mark: bytes, start: int) -> None:
        """The parser's own handling of comments would cut a URL at its fragment."""
        count = sum(line.startswith(mark) for line in self._data[:start].splitlines())
        if self._data.find(b"#", start) >= 0:
            self._data, count = re.subn(rb"(?m)^" + mark + rb"[^\r\n]*", b"", self._data)
        if count:
            self.notes.append(f"Skipped {count:,} lines of {self.path.name} that start with '#'.")

    def read(self, *, header: bool, dtypes: Mapping[int, object]) -> pd.DataFrame:
        """The rows, with columns numbered from 0. Only an empty cell is missing, so `NA` stays text."""
        width = len(self.first_rows[0])
        if header and len(self.first_rows) == 1:
            return pd.DataFrame(columns=range(width))
        # Given a path, pandas parses on several cores.
        file = io.BytesIO(self._data) if isinstance(self._data, bytes) else self.path
        with reading(self.path, EXPECTED), warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame = pd.read_csv(
                file,
                sep=r"\s+" if self.delimiter == " " else self.delimiter,
                header=None,
                skiprows=self._lines_above + header,
                dtype={self._filled[column]: dtype for column, dtype in dtypes.items()},
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
            )
        if frame.shape[1] <= self._filled[-1] or frame.drop(columns=self._filled).notna().any(axis=None):
            raise InputError(
                f"The rows of {self.path} do not fit its first one, {self.first_rows[0][:7]}. Remove any "
                "title above the table, and give each column a name and each row all its cells."
            )
        frame = frame[self._filled].set_axis(range(width), axis=1)
        return frame.dropna(how="all") if frame[0].hasnans else frame

    def read_with_ids(
        self, id_columns: Sequence[int], *, header: bool, dtypes: Mapping[int, object]
    ) -> pd.DataFrame:
        """Like `read`. Ids come as integers, which is several times faster, only if that changes none."""
        sample = (row[column] for row in self.first_rows[header:] for column in id_columns)
        if all(re.fullmatch(r"0|[1-9]\d*", cell) for cell in sample) and not self._has_decorated_integers():
            frame = self.read(header=header, dtypes=dtypes)
            if all(
                frame[column].dtype == np.int64 and frame[column].to_numpy().min() >= 0
                for column in id_columns
            ):
                return frame
        return self.read(header=header, dtypes={**dtypes, **dict.fromkeys(id_columns, object)})

    def _has_decorated_integers(self) -> bool:
        """Whether a cell starts like 007 or +7. A regular expression would take longer than parsing."""
        text = np.frombuffer(self._data, np.uint8)

        def found_in(block: slice) -> bool:
            before, first, second = text[:-2][block], text[1:-1][block], text[2:][block]
            starts_cell = (before <= ord('"')) | (before == ord(self.delimiter))  # white space, or a quote
            starts_low = starts_cell & (first <= ord("0"))  # rare among ids, so most blocks end here
            if not starts_low.any():
                return False
            decorated = ((first == ord("0")) & (second - ord("0") < 10)) | (first == ord("+"))
            return bool((starts_low & decorated).any())

        return any(map_blocks(found_in, len(text) - 2))


def _contents(path: Path) -> bytes | mmap.mmap:
    if path.suffix.lower() == ".zip":
        with open_zip(path):  # checks the stated size
            pass
    with get_handle(path, "rb", compression="infer", is_text=False) as handles:
        if handles.compression["method"] or not path.stat().st_size:
            return handles.handle.read()
        return mmap.mmap(handles.handle.fileno(), 0, access=mmap.ACCESS_READ)


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.replace("\t", " ").strip() if delimiter == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _is_title(cells: list[str]) -> bool:
    """One filled cell. If it is the last of several, that is a header above an unnamed index."""
    return sum(map(bool, cells)) == 1 and (len(cells) == 1 or not cells[-1])


def _delimiter(lines: list[str]) -> str:
    """The one that splits the most lines into equally many cells. Failing that, white space."""
    lines = [re.sub(r'"[^"]*"', "_", line) for line in lines]

    def agreeing_lines(delimiter: str | None) -> int:
        widths = Counter(len(line.split(delimiter)) for line in lines)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(DELIMITERS, key=agreeing_lines)
    if agreeing_lines(best) * 2 >= len(lines) or agreeing_lines(best) > agreeing_lines(None):
        return best
    return " " if len(lines[0].split()) > 1 else best
