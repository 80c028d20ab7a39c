"""The bytes of a text file, unpacked, if they fit in memory and are no other kind of file."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from utils.errors import InputError, TooLarge, memory_limit
from utils.files import TOO_LARGE, open_zip

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
PARSED_GROWTH = 4  # the memory that a table takes while it is parsed, in sizes of its text
_OPENERS: dict[str, Callable[..., IO[bytes] | io.BufferedIOBase]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_IS_SPREADSHEET = "is a spreadsheet. Save each sheet as 'CSV UTF-8', and give those to --edges and --nodes"
_OTHER_KINDS = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): _IS_SPREADSHEET,
    (b"%%MatrixMarket", b"<?xml", b"<graphml", b"graph [", b"graph\n["): "is no table. Give it to --graph",
    (b"% bip ",): "numbers two kinds of nodes from 1. Give them different ids, and remove the first line",
}


def refuse_spreadsheet(path: Path) -> None:
    if path.suffix.lower() in SPREADSHEETS:
        raise InputError(f"{path} {_IS_SPREADSHEET}.")


def unpacked(path: Path) -> bytes:
    """A compressed file may understate its size, so reading stops at the limit."""
    refuse_spreadsheet(path)
    limit, chunks = memory_limit() // PARSED_GROWTH, list[bytes]()
    with ExitStack() as stack:
        if path.suffix.lower() == ".zip":
            archive = stack.enter_context(open_zip(path))
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(names) != 1:
                raise ValueError(f"it holds {len(names)} files, not one")
            size, file = archive.getinfo(names[0]).file_size, stack.enter_context(archive.open(names[0]))
        else:
            size, file = path.stat().st_size, _OPENERS.get(path.suffix.lower(), open)(path, "rb")
            stack.enter_context(file)
        while size <= limit and (chunk := file.read(max(path.stat().st_size, 1 << 24))):
            chunks.append(chunk)
            size = max(size, sum(map(len, chunks)))
    if size > limit:
        raise TooLarge(f"{path} holds over {limit / 1e9:.2f} GB, too much for this memory. {TOO_LARGE}")
    return b"".join(chunks)


def table_text(path: Path) -> bytes:
    data = unpacked(path).removeprefix(b"\xef\xbb\xbf")
    for starts, remedy in _OTHER_KINDS.items():
        if data.startswith(starts):
            raise InputError(f"{path} {remedy}.")
    if not data.isascii():
        data.decode()  # so that a bad byte is reported wherever it is
    return data if b"\n" in data else data.replace(b"\r", b"\n")
