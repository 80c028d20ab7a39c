"""NumPy's `.npy` and `.npz` files, always with pickles off."""

import math
import re
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np
import scipy.sparse as sp

from utils.data.features import Matrix
from utils.data.graph import BYTES_PER_NODE
from utils.errors import InputError, require_memory
from utils.files import TOO_LARGE, open_zip, reading


def read_feature_file(path: Path) -> Matrix:
    """A memory-mapped `.npy`, or a sparse matrix from `scipy.sparse.save_npz`."""
    with reading(path, "a .npy array of numbers, or a .npz written by scipy.sparse.save_npz"):
        if path.suffix.lower() != ".npz":
            return np.lib.format.open_memmap(path, mode="r")
        with open_zip(path) as archive:
            _require_room_for_shape(Arrays(archive).read("shape"), path)
        features = sp.load_npz(path)
        if hasattr(features, "check_format"):
            features.check_format(full_check=True)
        return features


def read_array(file: IO[bytes], what: str) -> np.ndarray:
    """Read an open `.npy` file, if the size that its header states can fit."""
    require_memory(_stated_bytes(file) or 0, what, TOO_LARGE)
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _stated_bytes(file: IO[bytes]) -> int | None:
    """The size of the array in a `.npy` file, or None for a pickled one."""
    formats = np.lib.format
    version = formats.read_magic(file)
    read_header = formats.read_array_header_1_0 if version == (1, 0) else formats.read_array_header_2_0
    shape, _, dtype = read_header(file)
    return None if dtype.hasobject else math.prod(shape) * dtype.itemsize


class Arrays:
    """The arrays of an npz file, read on demand. `unused` names those that nobody has asked for."""

    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self.sizes = {}
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    self.sizes[member.removesuffix(".npy")] = _stated_bytes(file)
        require_memory(sum(filter(None, self.sizes.values())), f"Reading {archive.filename}", TOO_LARGE)
        self.unused = [*self.sizes]

    def read(self, name: str) -> np.ndarray:
        if self.sizes[name] is None:
            raise InputError(
                f"{self.archive.filename} holds {name!r} as a pickle, which is never read. "
                "Save it as a plain array of numbers or strings."
            )
        self.unused.remove(name)
        with self.archive.open(f"{name}.npy") as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def get(self, pattern: str, optional: bool = False) -> np.ndarray | None:
        """The array whose name fits, in any letter case. An `optional` one is passed over if pickled."""
        names = [name for name in self.unused if re.fullmatch(pattern, name, re.IGNORECASE)]
        if len(names) > 1:
            raise ValueError(f"{' and '.join(names)} stand for the same thing; keep one")
        return self.read(names[0]) if names and not (optional and self.sizes[names[0]] is None) else None

    def csr(self, prefix: str) -> sp.csr_array | None:
        if f"{prefix}_data" not in self.sizes:
            return None
        parts = ("data", "indices", "indptr", "shape")
        data, indices, indptr, shape = (self.read(f"{prefix}_{part}") for part in parts)
        _require_room_for_shape(shape, self.archive.filename)
        matrix = sp.csr_array((data, indices, indptr), shape=tuple(shape))
        matrix.check_format(full_check=True)  # SciPy's compiled code trusts the indices
        return matrix


def _require_room_for_shape(shape: np.ndarray, path: object) -> None:
    require_memory(BYTES_PER_NODE * float(shape.max()), f"The shape {shape.tolist()} in {path}", TOO_LARGE)
