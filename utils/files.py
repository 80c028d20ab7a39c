"""Writing files so that a kill never leaves half of one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from utils.errors import InputError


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


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def as_json(content: Any) -> Any:
    """`content` as it would be read back, to compare it with what was stored."""
    return json.loads(json.dumps(content))
