"""Random draws as a hash of (key, position).

XLA fuses the hash into whatever uses it, where its own generators are ten times slower. A draw does not
depend on the tensor's size, so padding changes nothing.
"""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from utils.ops.xla import lengths

GOLDEN_RATIO = 0x9E3779B9


def next_key(generator: keras.random.SeedGenerator) -> tf.Tensor:
    """A fresh key, which differs between the replicas of a distributed run."""
    seed, draw = tf.unstack(tf.cast(generator.next(), tf.uint32))
    key = fold(_mix(seed), draw)
    if tf.distribute.has_strategy() and (replica := tf.distribute.get_replica_context()):
        key = fold(key, replica.replica_id_in_sync_group)
    return key


def fold(key: tf.Tensor, number: Any) -> tf.Tensor:
    """An independent key for each number."""
    return _mix(key + tf.cast(number + 1, tf.uint32) * GOLDEN_RATIO)


def random_bits(key: tf.Tensor, shape: Sequence[Any]) -> tf.Tensor:
    """Uniform uint32 values."""
    for size in shape:
        key = fold(key[..., tf.newaxis], tf.range(size))
    return key


def dropout(x: tf.Tensor, rate: float, key: tf.Tensor | None, stream: int = 0) -> tf.Tensor:
    """Inverted dropout, with one mask for each `stream` of a key. Without a key, nothing is dropped."""
    if key is None or rate == 0:
        return x
    kept = random_bits(fold(key, stream), lengths(x)) >= tf.constant(int(rate * 2**32), tf.uint32)
    return tf.where(kept, x * (1 / (1 - rate)), tf.zeros((), x.dtype))


def _mix(bits: tf.Tensor) -> tf.Tensor:
    # The constants are those of MurmurHash3's finaliser.
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = _xor_shift(bits, shift) * multiplier
    return _xor_shift(bits, 16)


def _xor_shift(bits: tf.Tensor, shift: int) -> tf.Tensor:
    return tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, shift))
