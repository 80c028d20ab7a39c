"""Delimited text as people and spreadsheets write it: where the table starts, and what splits its cells."""

import csv
import io
import re
import warnings
from collections import Counter
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from utils.data.spelling import MISSING
from utils.errors import InputError
from utils.files import reading
from utils.readers.tables.contents import table_text
from utils.readers.tables.frames import SAMPLE_ROWS, column_names

EXPECTED = "a table with the same number of cells in each row, split by commas, tabs, semicolons or spaces"
DELIMITERS = "\t;,|"  # commas after semicolons, beside which they are decimal marks
# A mark, unless it starts a spreadsheet's error. Where ids may start with one too, a space must follow.
COMMENT, SPACED_COMMENT = rb"[#%](?!N/A|[A-Z/0]+[!?])", rb"[#%] "
_QUOTED = rb'(?<![^\s,;|])"(?:[^"]++|"")*+"'  # a cell, which may hold several lines


class TextTable:
    """A text file, possibly compressed. `first_rows` start below any title and comments."""

    def __init__(self, path: str | Path, comment: bytes = SPACED_COMMENT) -> None:
        self.path, self.name, self.notes = Path(path), Path(path).name, list[str]()
        with reading(path, EXPECTED):
            self._data = table_text(self.path)
            line = rb"(%b)[^\r\n]*|(?:%b|[^\r\n\"]++|\")++" % (comment, _QUOTED)
            kept = (match for match in re.finditer(line, self._data) if match[0].strip() and not match[1])
            lines = {match.start(): _shortened(match[0]) for match in islice(kept, SAMPLE_ROWS)}
            self.delimiter = _delimiter([*lines.values()])
            rows = {at: cells for at, line in lines.items() if any(cells := _cells(line, self.delimiter))}
        if not rows:
            raise InputError(f"{path} is empty. It needs a header, or rows.")
        start = next((at for at, cells in rows.items() if not _is_title(cells)), min(rows))
        if start > min(rows):
            self.notes.append(f"Skipped the title {max(rows[min(rows)])!r} in {self.name}.")
        self._drop_comments(comment, start)
        first, *others = (cells for at, cells in rows.items() if at >= start)
        if _lacks_name_of_row_names(first, others):
            first.insert(0, "")
        self._named, self._width = len(first), max(map(len, [first, *others]))
        sample = [row + [""] * (self._width - len(row)) for row in [first, *others]]
        # Spreadsheets leave empty columns around a table.
        self._filled = [place for place in range(self._width) if any(row[place] for row in sample)]
        self.first_rows = [[row[place] for place in self._filled] for row in sample]

    def _drop_comments(self, mark: bytes, start: int) -> None:
        """The parser's own handling of comments would cut a URL at its fragment."""
        count = len(re.findall(rb"(?m)^" + mark, self._data[:start]))
        self._data = self._data[start:]
        if (b"#" in self._data or b"%" in self._data) and re.search(rb"\n" + mark, self._data):
            pattern = re.compile(rb"(?m)(%b)|^%b[^\r\n]*" % (_QUOTED, mark))
            count += sum(not match[1] for match in pattern.finditer(self._data))
            self._data = pattern.sub(rb"\1", self._data)
        if count:
            self.notes.append(f"Skipped {count:,} comment lines of {self.name}.")

    def read(self, header: bool = True) -> pd.DataFrame:
        """The rows. Without a header, the columns are named by number, from 1."""
        names = self.first_rows[0] if header else [str(place + 1) for place in range(len(self._filled))]
        # Among fractions, a word for a missing value would make the whole column slow text.
        fractions = {place for row in self.first_rows[1:4] for place, cell in enumerate(row) if "." in cell}
        gaps = {at: ["", *MISSING] if place in fractions else [""] for place, at in enumerate(self._filled)}
        self._header, spare = header, [at for at in range(self._width) if at not in gaps]
        frame = self._parse(na_values=gaps | dict.fromkeys(spare, [""]) if fractions else [""])
        spare += [at for at in self._filled if at >= self._named and header]
        if spare and (stray := frame[spare].notna().any(axis=1)).any():
            raise InputError(
                f"Row {stray.argmax() + 1:,} of {self.path} does not fit its first one, {names[:7]}. Remove "
                "any title above the table, give each column a name, and quote cells that hold the separator."
            )
        frame = frame[self._filled].set_axis(column_names(names, self.name), axis=1)
        self.frame = frame.dropna(how="all") if frame.iloc[:, 0].hasnans else frame
        return self.frame

    def as_written(self, name: str) -> pd.Series:
        """A column of the rows that were read: integers if that changes no cell, else text."""
        column = self.frame[name]
        if column.dtype == np.int64 and not self._has_decorated_integers:
            return column
        if not column.hasnans and pd.api.types.infer_dtype(column) == "string":
            return column
        place = self._filled[self.frame.columns.get_loc(name)]
        return self._parse(dtype={place: object}, na_values=[""])[place].loc[column.index].rename(name)

    def _parse(self, **options: object) -> pd.DataFrame:
        # Given a path, pandas parses on several cores.
        unchanged = self.path.is_file() and self.path.stat().st_size == len(self._data)
        with reading(self.path, EXPECTED), warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            return pd.read_csv(
                self.path if unchanged else io.BytesIO(self._data),
                sep=r"\s+" if self.delimiter == " " else self.delimiter,
                names=range(self._width),
                skiprows=int(self._header),
                keep_default_na=False,
                skipinitialspace=True,
                **options,
            )

    @cached_property
    def _has_decorated_integers(self) -> bool:
        """Whether a cell starts like 007 or +7. A regular expression would take longer than parsing."""
        for start in range(0, len(self._data), step := 1 << 18):
            text = np.frombuffer(b"\n" * (start == 0) + self._data[start : start + step + 2], np.uint8)
            before, first, second = text[:-2], text[1:-1], text[2:]
            starts_cell = (before <= ord('"')) | (before == ord(self.delimiter))  # white space, or a quote
            low = np.flatnonzero(starts_cell & (first <= ord("0")))
            if (((first[low] == ord("0")) & (second[low] - ord("0") < 10)) | (first[low] == ord("+"))).any():
                return True
        return False


def _shortened(line: bytes) -> str:
    """Without the tails of very long cells, which `csv` would refuse."""
    line = re.sub(_QUOTED, lambda cell: cell[0] if len(cell[0]) < 10_000 else b"long", line)
    return (
        re.sub(r"([^\t;,| ]{9999})[^\t;,| ]+", r"\1", line.decode()) if len(line) > 10**5 else line.decode()
    )


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.replace("\t", " ").strip() if delimiter == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _is_title(cells: list[str]) -> bool:
    """One filled cell. If it is the last of several, that is a header above an unnamed index."""
    return sum(map(bool, cells)) == 1 and (len(cells) == 1 or not cells[-1])


def _lacks_name_of_row_names(first: list[str], others: list[list[str]]) -> bool:
    """R's `write.table` leaves the header one cell short."""
    if not others or any(len(row) != len(first) + 1 or not row[-1] for row in others):
        return False
    return not any(map(str.isdigit, first)) and {*first}.isdisjoint(cell for row in others for cell in row)


def _delimiter(lines: list[str]) -> str:
    """The one that splits the most lines into equally many cells. Failing that, white space."""
    lines = [re.sub(r'"[^"]*"', "_", line) for line in lines] or [""]

    def agreeing_lines(delimiter: str | None) -> int:
        widths = Counter(len(line.split(delimiter)) for line in lines)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(DELIMITERS, key=agreeing_lines)
    if agreeing_lines(best) * 2 >= len(lines) or agreeing_lines(best) > agreeing_lines(None):
        return best
    return " " if len(lines[0].split()) > 1 else best
