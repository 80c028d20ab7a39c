"""Softmax and its relatives over segments: groups of elements that share an id, in any order."""

from typing import TypeAlias

import tensorflow as tf
from numpy.typing import ArrayLike

from utils.ops import segments
from utils.ops.checks import require_indices
from utils.ops.segments import SegmentFunction, log_softmax, softmax
from utils.ops.xla import Size

Array: TypeAlias = tf.Tensor | ArrayLike
Count: TypeAlias = Size | None  # of segments; by default, as many as the ids need


def segment_softmax(values: Array, segment_ids: Array, num_segments: Count = None) -> tf.Tensor:
    """`exp(values)` divided by its sum over each segment. A segment that is all -inf gives zeros.

    `values` is [E, ...] and `segment_ids` is [E], from 0 to `num_segments - 1`.
    """
    return _over_segments(softmax, values, segment_ids, num_segments)


def scatter_softmax(
    src: Array, index: Array, dim: int = -1, eps: float | None = None, dim_size: Count = None
) -> tf.Tensor:
    """Softmax along `dim` among the elements of equal `index`, which broadcasts as in torch_scatter.

    That has had `eps` and `dim_size` in fourth place, so a whole number there is `dim_size`. No sum here is
    ever 0, so `eps` is not used.
    """
    return _along_axis(softmax, src, index, dim, eps, dim_size)


def scatter_log_softmax(
    src: Array, index: Array, dim: int = -1, eps: float | None = None, dim_size: Count = None
) -> tf.Tensor:
    """The logarithm of `scatter_softmax`, exact where that underflows."""
    return _along_axis(log_softmax, src, index, dim, eps, dim_size)


def recenter(values: Array, segment_ids: Array, num_segments: Count = None, by: str = "mean") -> tf.Tensor:
    """Subtract from each value the "mean" or the "max" of its segment."""
    if by not in ("mean", "max"):
        raise ValueError(f"by must be 'mean' or 'max', not {by!r}.")
    function = segments.minus_mean if by == "mean" else segments.minus_max
    return _over_segments(function, values, segment_ids, num_segments)


def _over_segments(function: SegmentFunction, values: Array, ids: Array, count: Count) -> tf.Tensor:
    values, ids, count = _checked(values, ids, count)
    if ids.shape.rank != 1 or not values.shape[:1].is_compatible_with(ids.shape):
        raise ValueError(f"Values of shape {values.shape} need one id for each row, not shape {ids.shape}.")
    if values.shape.num_elements() == 0:  # TensorFlow's scatters refuse these
        return values
    # Sums in half precision stall after a few hundred terms.
    wide = tf.cast(values, tf.float64 if values.dtype == tf.float64 else tf.float32)
    return tf.cast(segments.apply(function, wide, ids, count), values.dtype)


def _along_axis(
    function: SegmentFunction, src: Array, index: Array, dim: int, eps: float | None, count: Count
) -> tf.Tensor:
    if count is None and eps is not None and tf.convert_to_tensor(eps).dtype.is_integer:
        count = eps if tf.is_tensor(eps) or eps else None  # a plain 0 is an eps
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


def _checked(values: Array, ids: Array, count: Count) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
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
