"""What a process that trains needs from TensorFlow's allocator and from the system."""

import os
from contextlib import suppress
from pathlib import Path

import psutil
import tensorflow as tf

from utils.errors import TooLarge, memory_limit
from utils.ops import tuning

OWN_MAPS, MOST_MAPS = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")
USABLE_SHARE = 0.85  # the rest is for the programs of one more run


def keep_memory() -> None:
    """Have TensorFlow keep its memory between steps. It reads this when it makes its first tensor."""
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    os.environ.setdefault("TF_CPU_BFC_MEM_LIMIT_IN_MB", str(psutil.virtual_memory().total >> 20))


def reserve_scratch() -> None:
    with tf.device("cpu"):
        tf.raw_ops.Empty(shape=[tuning.SCRATCH_BYTES], dtype=tf.uint8)


def require_space_for_programs() -> None:
    """A compiled program keeps its memory and its maps for good. Linux ends a process that has no more."""
    with suppress(OSError):  # other systems have no such files
        maps, memory = OWN_MAPS.read_bytes().count(b"\n"), psutil.Process().memory_info()
        if (
            max(maps / int(MOST_MAPS.read_text()), (memory.rss - memory.shared) / memory_limit())
            > USABLE_SHARE
        ):
            raise TooLarge(
                "This process is nearly out of memory or memory maps. TensorFlow never frees a compiled "
                "program, and each new graph or size of model adds one. Carry on in a new process: give each "
                "size of a search its own. Other seeds, rates and penalties add none."
            )
