"""What every reader does with a file: report a bad one, and refuse one that cannot fit."""

import csv
import lzma
import pickle
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from utils.errors import InputError, require_memory

TOO_LARGE = "Check that the file is sound, or use a machine with more memory."

# What the parsers raise on a missing, damaged or foreign file. XML's ParseError is a SyntaxError.
_FILE_ERRORS = (
    *(OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, SyntaxError, OverflowError),
    *(RuntimeError, BadZipFile, csv.Error, zlib.error, lzma.LZMAError, pickle.UnpicklingError),
)


@contextmanager
def reading(path: str | Path, expected: str) -> Iterator[None]:
    """Turn a failure to parse `path` into an InputError that names the file and what was expected of it."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {error.filename or path}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from error
    except _FILE_ERRORS as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).strip()
        raise InputError(f"Cannot read {path} ({cause}). It should be {expected}.") from error


@contextmanager
def open_zip(path: Path) -> Iterator[ZipFile]:
    """Open an archive whose stated size fits in memory. Members are read in place, never unpacked."""
    with ZipFile(path) as archive:
        for name in archive.namelist():
            if name.startswith("/") or ".." in name.replace("\\", "/").split("/"):
                raise InputError(f"{path} holds {name!r}, a path that leads out of it. Get a sound copy.")
        require_memory(sum(item.file_size for item in archive.infolist()), f"Reading {path}", TOO_LARGE)
        yield archive
