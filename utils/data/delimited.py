"""Delimited text as people and spreadsheets write it: where the table starts, and what splits its cells."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.io.common import get_handle

from utils.data.files import reading
from utils.errors import InputError

EXPECTED = "a table with the same number of cells in each row, split by commas, tabs, semicolons or spaces"
DELIMITERS = "\t;,|"  # commas after semicolons, beside which they are decimal marks
SAMPLE_ROWS = 100
BLOCK_BYTES = 1 << 18


class TextTable:
    """A text file, possibly compressed. `first_rows` start below any title and comments."""

    def __init__(self, path: str | Path, comment: str = "# ") -> None:
        self.path = Path(path)
        self.notes: list[str] = []
        with reading(path, EXPECTED):
            with get_handle(self.path, "rb", compression="infer", is_text=False) as handles:
                self.data = handles.handle.read().removeprefix("\ufeff".encode())
            self._blank_comments(comment.encode())
            lines = self._first_lines()
            self.delimiter = _delimiter([line for _, line in lines])
            rows = [(end, _cells(line, self.delimiter)) for end, line in lines]
        rows = [(end, cells) for end, cells in rows if any(cells)]
        if not rows:
            raise InputError(f"{path} is empty. It needs a header, or rows.")
        start = next((row for row, (_, cells) in enumerate(rows) if not _is_title(cells)), 0)
        if start:
            self.notes.append(f"Skipped the title {max(rows[0][1])!r} in {self.path.name}.")
        self._title_end, self._header_end = rows[start - 1][0] if start else 0, rows[start][0]
        sample = [cells for _, cells in rows[start:]]
        # Spreadsheets leave empty columns around a table.
        self._filled = [i for i in range(len(sample[0])) if any(any(row[i : i + 1]) for row in sample)]
        self.first_rows = [["".join(row[i : i + 1]) for i in self._filled] for row in sample]

    def _blank_comments(self, mark: bytes) -> None:
        if b"#" in self.data:
            data, count = re.subn(rb"\n" + mark + rb"[^\r\n]*", b"\n", b"\n" + self.data)
            self.data = data[1:]
            if count:
                self.notes.append(f"Skipped {count:,} comment lines in {self.path.name}.")

    def _first_lines(self) -> list[tuple[int, str]]:
        """The first lines that are not blank, each with the offset of its end."""
        matches = zip(range(SAMPLE_ROWS), re.finditer(rb"[^\r\n]+", self.data), strict=False)
        return [(match.end(), match[0].decode()) for _, match in matches if match[0].strip()]

    def read(self, *, header: bool, dtypes: Mapping[int, object]) -> pd.DataFrame:
        """The rows, with columns numbered from 0. Only an empty cell is missing, so `NA` stays text."""
        start, width = self._header_end if header else self._title_end, len(self.first_rows[0])
        if header and len(self.first_rows) == 1:
            return pd.DataFrame(columns=range(width))
        file = io.BytesIO(self.data)
        file.seek(start)
        with reading(self.path, EXPECTED), warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame = pd.read_csv(
                file,
                sep=r"\s+" if self.delimiter == " " else self.delimiter,
                header=None,
                dtype={self._filled[column]: dtype for column, dtype in dtypes.items()},
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
            )
        if frame.shape[1] <= self._filled[-1] or frame.drop(columns=self._filled).notna().any(axis=None):
            raise InputError(
                f"The first row of {self.path}, {self.first_rows[0][:7]}, has {width} cells, and the next has "
                f"{frame.shape[1]}. Remove any title above the table, and give each column a name."
            )
        frame = frame[self._filled].set_axis(range(width), axis=1)
        return frame.dropna(how="all") if frame[0].hasnans else frame

    def read_with_ids(
        self, id_columns: Sequence[int], *, header: bool, dtypes: Mapping[int, object]
    ) -> pd.DataFrame:
        """Like `read`. Ids come as integers, which is several times faster, only if that changes none."""
        sample = (row[column] for row in self.first_rows[header:] for column in id_columns)
        if all(map(str.isdigit, sample)) and not self._has_decorated_integers():
            frame = self.read(header=header, dtypes=dtypes)
            if all(frame[column].dtype == np.int64 for column in id_columns):
                return frame
        return self.read(header=header, dtypes={**dtypes, **dict.fromkeys(id_columns, object)})

    def _has_decorated_integers(self) -> bool:
        """Whether a cell starts like 007, +7 or -0. A regular expression would take longer than parsing."""
        text = np.frombuffer(self.data, np.uint8)
        if re.match(rb"0\d|\+|-0", self.data):
            return True
        for start in range(0, len(text), BLOCK_BYTES):
            block = text[start : start + BLOCK_BYTES + 2]
            before, first, second = block[:-2], block[1:-1], block[2:]
            starts_cell = (before <= ord('"')) | (before == ord(self.delimiter))  # white space, or a quote
            decorated = ((first == ord("0")) & (second - ord("0") < 10)) | (first == ord("+"))
            decorated |= (first == ord("-")) & (second == ord("0"))
            if (starts_cell & decorated).any():
                return True
        return False


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.replace("\t", " ").strip() if delimiter == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _is_title(cells: list[str]) -> bool:
    """One filled cell. If it is the last of several, that is a header above an unnamed index."""
    return sum(map(bool, cells)) == 1 and (len(cells) == 1 or not cells[-1])


def _delimiter(lines: list[str]) -> str:
    """The one that splits the most lines into equally many cells. Failing that, white space."""

    def agreeing_lines(delimiter: str) -> int:
        widths = Counter(len(_cells(line, delimiter)) for line in lines)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(DELIMITERS, key=agreeing_lines)
    if agreeing_lines(best) * 2 >= len(lines) or agreeing_lines(best) > agreeing_lines(" "):
        return best
    return " " if len(_cells(lines[0], " ")) > 1 else best
