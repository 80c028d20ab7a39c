"""Which neighbours a node keeps. The draw is a hash of (key, node), so it is the same in any batch."""

from typing import NamedTuple

import numpy as np


class Sample(NamedTuple):
    fanout: int
    key: int
    replace: bool = False

    def ranks(self, nodes: np.ndarray, degrees: np.ndarray) -> np.ndarray:
        """[nodes, fanout] places in each node's list of neighbours."""
        uniform = _uniform(self.key, nodes, self.fanout)
        if self.replace:
            return (uniform * degrees[:, np.newaxis]).astype(np.int64)
        # Floyd's algorithm, for all nodes at once. Its cost does not grow with a hub's degree.
        ranks = np.empty(uniform.shape[::-1], np.int64)
        for slot in range(self.fanout):
            last = degrees - self.fanout + slot
            drawn = (uniform[:, slot] * (last + 1)).astype(np.int64)
            ranks[slot] = np.where((ranks[:slot] == drawn).any(axis=0), last, drawn)
        return ranks.T


def _uniform(key: int, nodes: np.ndarray, count: int) -> np.ndarray:
    positions = (nodes.astype(np.uint64)[:, np.newaxis] << 32) + np.arange(count, dtype=np.uint64)
    bits = positions * 0x9E3779B97F4A7C15 + key
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64's constants
        bits = (bits ^ (bits >> shift)) * multiplier
    return (bits >> 11) * 2.0**-53
