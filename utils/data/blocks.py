"""Work on long arrays in pieces that fit the cache, on all cores. NumPy lets go of the interpreter's lock."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

BLOCK = 1 << 18

Result = TypeVar("Result")


def map_blocks(work: Callable[[slice], Result], length: int) -> list[Result]:
    blocks = [slice(start, min(start + BLOCK, length)) for start in range(0, length, BLOCK)]
    if len(blocks) < 2:
        return list(map(work, blocks))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return list(pool.map(work, blocks))
