"""NumPy's `.npy` and `.npz` files, always with pickles off."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
import scipy.sparse as sp

from utils.data.features import Matrix
from utils.errors import InputError, require_memory
from utils.files import TOO_LARGE, open_zip, reading

_BYTES_PER_NODE = 64  # for its id, label, masks and row offsets while the graph is built


def read_feature_file(path: Path) -> Matrix:
    """A memory-mapped `.npy`, or a sparse matrix from `scipy.sparse.save_npz`."""
    with reading(path, "a .npy array of numbers, or a .npz written by scipy.sparse.save_npz"):
        if path.suffix.lower() != ".npz":
            return np.lib.format.open_memmap(path, mode="r")
        with open_zip(path) as archive:
            _require_room_for_shape(Arrays(archive)["shape"], path)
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


class Arrays(Mapping[str, np.ndarray]):
    """The arrays of an npz file that are not pickled, read on demand."""

    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self.sizes = {}
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    self.sizes[member.removesuffix(".npy")] = _stated_bytes(file)
        require_memory(sum(filter(None, self.sizes.values())), f"Reading {archive.filename}", TOO_LARGE)
        if pickled := [key for key in ("edges", "features", "labels") if self.sizes.get(key, 0) is None]:
            raise InputError(
                f"{archive.filename} holds {pickled[0]!r} as a pickle, which is never read. "
                "Save it as a plain array of numbers or strings."
            )

    def __getitem__(self, key: str) -> np.ndarray:
        if key not in self:
            raise KeyError(key)
        with self.archive.open(f"{key}.npy") as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def __contains__(self, key: Any) -> bool:
        return self.sizes.get(key) is not None

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, self.sizes)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def csr(self, prefix: str) -> sp.csr_array:
        data, indices, indptr, shape = (
            self[f"{prefix}_{part}"] for part in ("data", "indices", "indptr", "shape")
        )
        _require_room_for_shape(shape, self.archive.filename)
        matrix = sp.csr_array((data, indices, indptr), shape=tuple(shape))
        matrix.check_format(full_check=True)  # SciPy's compiled code trusts the indices
        return matrix


def _require_room_for_shape(shape: np.ndarray, path: object) -> None:
    require_memory(_BYTES_PER_NODE * float(shape.max()), f"The shape {shape.tolist()} in {path}", TOO_LARGE)
