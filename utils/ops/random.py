"""Random draws as a hash of (key, position).

XLA fuses the hash into whatever uses it, where its own generators are ten times slower. A draw does not
depend on the tensor's size, so padding changes nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import keras
import tensorflow as tf

from utils.ops.xla import Size, lengths

GOLDEN_RATIO = 0x9E3779B9

Key: TypeAlias = tf.Tensor  # a uint32 scalar
Rate: TypeAlias = float | tf.Variable | tf.Tensor  # a variable is read whenever a step runs


class Dropout(NamedTuple):
    """Inverted dropout. Each `stream` of a key has its own mask, and without a key nothing is dropped."""

    key: Key | None = None
    rate: tf.Tensor | None = None  # float64

    @classmethod
    def of(cls, rate: Rate, key: Key | None, stream: int = 0) -> "Dropout":
        if key is None or not drops(rate):
            return cls()
        rate = tf.stop_gradient(tf.cast(tf.convert_to_tensor(rate, dtype_hint=tf.float64), tf.float64))
        return cls(fold(key, stream), rate)

    @property
    def active(self) -> bool:
        return self.rate is not None

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        if self.rate is None:
            return x
        kept = random_bits(self.key, lengths(x)) >= tf.cast(self.rate * 2**32, tf.uint32)
        return tf.where(kept, x * tf.cast(1 / (1 - self.rate), x.dtype), tf.zeros((), x.dtype))


NO_DROPOUT = Dropout()


def drops(rate: Rate) -> bool:
    return tf.is_tensor(rate) or rate > 0


def next_key(generator: keras.random.SeedGenerator) -> Key:
    """A fresh key, which differs between the replicas of a distributed run."""
    seed, draw = tf.unstack(tf.cast(generator.next(), tf.uint32))
    key = fold(_mix(seed), draw)
    if tf.distribute.has_strategy() and (replica := tf.distribute.get_replica_context()):
        key = fold(key, replica.replica_id_in_sync_group)
    return key


def fold(key: Key, number: Size) -> Key:
    """An independent key for each number."""
    return _mix(key + tf.cast(number + 1, tf.uint32) * GOLDEN_RATIO)


def random_bits(key: Key, shape: Sequence[Size]) -> tf.Tensor:
    """Uniform uint32 values."""
    for size in shape:
        key = fold(key[..., tf.newaxis], tf.range(size))
    return key


def _mix(bits: tf.Tensor) -> tf.Tensor:
    # The constants are those of MurmurHash3's finaliser.
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = _xor_shift(bits, shift) * multiplier
    return _xor_shift(bits, 16)


def _xor_shift(bits: tf.Tensor, shift: int) -> tf.Tensor:
    return tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, shift))
