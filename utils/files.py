"""Reading files with errors that name them, and writing them so that a kill never leaves half of one."""

import csv
import json
import lzma
import pickle
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

from utils.errors import InputError, TooLarge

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
    except MemoryError as error:
        raise TooLarge(f"Reading {path} ran out of memory. {TOO_LARGE}") from error
    except FileNotFoundError as error:
        raise InputError(f"There is no file {error.filename or path}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from error
    except _FILE_ERRORS as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).strip()
        raise InputError(f"Cannot read {path} ({cause}). It should be {expected}.") from error


@contextmanager
def open_zip(path: Path) -> Iterator[ZipFile]:
    """Members are read in place, never unpacked."""
    with ZipFile(path) as archive:
        for name in archive.namelist():
            if name.startswith("/") or ".." in name.replace("\\", "/").split("/"):
                raise InputError(f"{path} holds {name!r}, a path that leads out of it. Get a sound copy.")
        yield archive


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft's path, with the same name. The draft takes the place of `path` once it is whole."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file. Choose another path.")
        target = path.resolve()  # a link stays a link
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
            yield (draft := Path(scratch, path.name))
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Choose another path.") from error


def write_json(path: Path, content: object) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def as_json(content: object) -> Any:
    """`content` as it would be read back, to compare it with what was stored."""
    return json.loads(json.dumps(content))
