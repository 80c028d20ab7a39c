"""Checks of values that must come before compiled code, where bad indices pass in silence."""

from typing import Any

import tensorflow as tf


def require(condition: Any, message: str, *values: Any) -> None:
    """Raise a ValueError where the values are at hand, and leave an assertion in a graph where they are not."""
    known = tf.get_static_value(condition)
    if known is None:
        first, *rest = message.split("{}")
        tf.debugging.Assert(condition, [first, *(x for pair in zip(values, rest, strict=True) for x in pair)])
    elif not known:
        raise ValueError(message.format(*map(tf.get_static_value, values)))


def require_indices(indices: tf.Tensor, size: Any, what: str) -> None:
    lowest, highest = (tf.cast(extreme(indices), tf.int64) for extreme in (tf.reduce_min, tf.reduce_max))
    size = tf.cast(size, tf.int64)
    message = what + " must be from 0 to {}, but they run from {} to {}."
    require((lowest >= 0) & (highest < size), message, size - 1, lowest, highest)
