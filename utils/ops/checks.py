"""Checks of arguments. They come before compiled code, where bad indices pass in silence."""

import tensorflow as tf

from utils.ops.random import Rate
from utils.ops.xla import Size


def require(condition: bool | tf.Tensor, message: str, *values: Size | list[Size]) -> None:
    """Raise a ValueError where the values are at hand, and else leave an assertion in the graph."""
    known = tf.get_static_value(condition)
    if known is None:
        first, *rest = message.split("{}")
        tf.debugging.Assert(condition, [first, *(x for pair in zip(values, rest, strict=True) for x in pair)])
    elif not known:
        raise ValueError(message.format(*tf.nest.map_structure(tf.get_static_value, values)))


def require_shape(shape: list[Size], expected: list[Size], message: str) -> None:
    """The sizes are numbers or tensors. Those that are numbers are compared at once, even while tracing."""
    pairs = [(a, b) for a, b in zip(shape, expected, strict=False) if a is not b]
    known = [pair for pair in pairs if not any(map(tf.is_tensor, pair))]
    require(len(shape) == len(expected) and all(a == b for a, b in known), message, shape, expected)
    if len(known) < len(pairs):
        require(tf.reduce_all(tf.equal(shape, expected)), message, shape, expected)


def require_indices(indices: tf.Tensor, size: Size, what: str) -> None:
    lowest, highest = (tf.cast(extreme(indices), tf.int64) for extreme in (tf.reduce_min, tf.reduce_max))
    size = tf.cast(size, tf.int64)
    message = what + " must be from 0 to {}, but they run from {} to {}."
    require((lowest >= 0) & (highest < size), message, size - 1, lowest, highest)


def require_real(tensor: tf.Tensor | tf.SparseTensor, name: str) -> None:
    if not (tensor.dtype.is_floating or tensor.dtype.is_integer or tensor.dtype.is_bool):
        raise TypeError(f"The {name} must hold real numbers, not {tensor.dtype.name}.")


def checked_size(name: str, value: int) -> int:
    if not hasattr(value, "__index__") or value < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    return int(value)


def checked_rate(name: str, value: Rate) -> Rate:
    if not tf.is_symbolic_tensor(value) and not 0 <= value < 1:
        raise ValueError(f"{name} is a probability, from 0 to below 1, not {value!r}.")
    return value if tf.is_tensor(value) else float(value)
