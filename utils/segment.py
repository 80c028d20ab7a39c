"""Softmax and its relatives over segments: groups of elements that share an id, in any order."""

import functools
from typing import Any

import tensorflow as tf

from utils.ops import tuning
from utils.ops.checks import require_indices
from utils.ops.segments import (
    SegmentFunction,
    compiled_over_segments,
    log_softmax,
    minus_max,
    minus_mean,
    softmax,
)


def segment_softmax(values: Any, segment_ids: Any, num_segments: Any = None) -> tf.Tensor:
    """`exp(values)` divided by its sum over each segment. A segment that is all -inf gives zeros.

    `values` is [E, ...] and `segment_ids` is [E], from 0 to `num_segments - 1`.
    """
    return _over_segments(softmax, values, segment_ids, num_segments)


def scatter_softmax(src: Any, index: Any, dim: int = -1, dim_size: Any = None) -> tf.Tensor:
    """Softmax along `dim` among the elements of equal `index`, which broadcasts as in torch_scatter."""
    return _along_axis(softmax, src, index, dim, dim_size)


def scatter_log_softmax(src: Any, index: Any, dim: int = -1, dim_size: Any = None) -> tf.Tensor:
    """The logarithm of `scatter_softmax`, exact where that underflows."""
    return _along_axis(log_softmax, src, index, dim, dim_size)


def recenter(values: Any, segment_ids: Any, num_segments: Any = None, by: str = "mean") -> tf.Tensor:
    """Subtract from each value the "mean" or the "max" of its segment."""
    if by not in ("mean", "max"):
        raise ValueError(f"by must be 'mean' or 'max', not {by!r}.")
    return _over_segments(minus_mean if by == "mean" else minus_max, values, segment_ids, num_segments)


def _over_segments(function: SegmentFunction, values: Any, ids: Any, count: Any) -> tf.Tensor:
    values, ids, count = _checked(values, ids, count)
    if ids.shape.rank != 1 or not values.shape[:1].is_compatible_with(ids.shape):
        raise ValueError(f"Values of shape {values.shape} need one id for each row, not shape {ids.shape}.")
    if values.shape.num_elements() == 0:  # TensorFlow's scatters refuse these
        return values
    # Sums in half precision stall after a few hundred terms.
    wide = tf.cast(values, tf.float64 if values.dtype == tf.float64 else tf.float32)
    if (values.shape.num_elements() or 0) >= tuning.WORTH_COMPILING and ids.shape[0]:
        # The softmax's gradient needs only its result, so it does not repeat the forward pass.
        function = (
            functools.partial(softmax, compile_parts=True)
            if function is softmax
            else compiled_over_segments(function)
        )
    return tf.cast(function(wide, ids, count), values.dtype)


def _along_axis(function: SegmentFunction, src: Any, index: Any, dim: int, count: Any) -> tf.Tensor:
    src, index, count = _checked(src, index, count)
    rank = src.shape.rank
    if not -rank <= dim < rank:
        raise ValueError(f"dim must be from {-rank} to {rank - 1} for shape {src.shape}, not {dim}.")
    dim %= rank
    moved = tf.experimental.numpy.swapaxes(src, 0, dim)
    if index.shape.rank == 1 and index.shape[0] != 1:
        return tf.experimental.numpy.swapaxes(_over_segments(function, moved, index, count), 0, dim)

    sizes = zip(index.shape, src.shape, strict=False)
    if index.shape.rank > rank or any(a != b and a not in (1, None) and b is not None for a, b in sizes):
        raise ValueError(f"An index of shape {index.shape} does not broadcast to src of shape {src.shape}.")
    index = tf.broadcast_to(index[(..., *[tf.newaxis] * (rank - index.shape.rank))], tf.shape(src))
    # Every line along `dim` gets segments of its own.
    lines = tf.reduce_prod(tf.shape(moved, tf.int64)[1:])
    line = tf.reshape(tf.range(lines), tf.shape(moved)[1:])
    ids = tf.cast(tf.experimental.numpy.swapaxes(index, 0, dim), tf.int64) * lines + line
    flat = _over_segments(function, tf.reshape(moved, [-1]), tf.reshape(ids, [-1]), count * lines)
    return tf.experimental.numpy.swapaxes(tf.reshape(flat, tf.shape(moved)), 0, dim)


def _checked(values: Any, ids: Any, count: Any) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    values, ids = tf.convert_to_tensor(values), tf.convert_to_tensor(ids)
    if not values.dtype.is_floating:
        raise TypeError(f"The values must be floating point, not {values.dtype.name}. Cast them first.")
    if values.shape.rank == 0:
        raise ValueError("The values must have an axis to hold the segments, not be a single number.")
    if not ids.dtype.is_integer and ids.shape.num_elements() != 0:
        raise TypeError(f"Segment ids must be integers, not {ids.dtype.name}.")
    ids = ids if ids.dtype in (tf.int32, tf.int64) else tf.cast(ids, tf.int64)
    count = tf.cast(tf.maximum(tf.reduce_max(ids), 0) + 1 if count is None else count, tf.int64)
    require_indices(ids, count, "Segment ids")
    return values, ids, count
