"""Matrix Market: an adjacency matrix whose rows are the sources, with nodes numbered from 1."""

import io
from pathlib import Path

import numpy as np
import scipy.io

from utils.data.graph import BYTES_PER_NODE, Graph
from utils.errors import require_memory
from utils.files import TOO_LARGE, reading
from utils.readers.tables.contents import unpacked


def read_matrix_market(path: Path, *, directed: bool = False, seed: int = 0) -> Graph:
    with reading(path, "a Matrix Market file"):
        data = unpacked(path).removeprefix(b"\xef\xbb\xbf").strip() + b"\n"
        rows, _, entries, *_ = scipy.io.mminfo(io.BytesIO(data))
        require_memory(BYTES_PER_NODE * (rows + entries), f"Reading {path}", TOO_LARGE)
        matrix = scipy.io.mmread(io.BytesIO(data))
    return Graph.from_arrays(matrix.T, ids=np.arange(1, rows + 1), directed=directed, name=path.stem)
