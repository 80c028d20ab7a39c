"""Softmax and its relatives over segments: groups of elements that share an id, in any order."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from utils.ops.checks import require_indices
from utils.ops.sparse import gather
from utils.ops.xla import differentiable, length, stored

SegmentFunction = Callable[..., tf.Tensor]  # of values, ids and the number of segments

WORTH_COMPILING = 1 << 20  # elements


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
    return _along_axis(_log_softmax, src, index, dim, dim_size)


def recenter(values: Any, segment_ids: Any, num_segments: Any = None, by: str = "mean") -> tf.Tensor:
    """Subtract from each value the "mean" or the "max" of its segment."""
    if by not in ("mean", "max"):
        raise ValueError(f"by must be 'mean' or 'max', not {by!r}.")
    return _over_segments(_minus_mean if by == "mean" else _minus_max, values, segment_ids, num_segments)


def softmax(values: tf.Tensor, ids: tf.Tensor, count: Any, compile_parts: bool = False) -> tf.Tensor:
    """`segment_softmax` without checks or conversions."""
    parts = _softmax_values, _softmax_gradient
    forward, backward = map(_compiled, parts) if compile_parts else parts

    @tf.custom_gradient
    def normalize(values: tf.Tensor) -> Any:
        result = forward(values, ids, count)
        return result, lambda upstream: backward((result, tf.convert_to_tensor(upstream)), ids, count)

    return normalize(values)


def _softmax_values(values: tf.Tensor, ids: tf.Tensor, count: Any) -> tf.Tensor:
    # XLA vectorises exp only over a flat array that is apart from the gather.
    exps = tf.reshape(tf.exp(stored(tf.reshape(_minus_max(values, ids, count), [-1]))), tf.shape(values))
    return exps * tf.gather(1 / _totals(exps, ids, count), ids)


def _softmax_gradient(known: tuple[tf.Tensor, tf.Tensor], ids: tf.Tensor, count: Any) -> tf.Tensor:
    result, upstream = known
    weighted = result * upstream
    return weighted - result * tf.gather(tf.math.unsorted_segment_sum(weighted, ids, count), ids)


def _log_softmax(values: tf.Tensor, ids: tf.Tensor, count: Any) -> tf.Tensor:
    shifted = values - tf.stop_gradient(tf.gather(_maxima(values, ids, count), ids))
    return shifted - gather(tf.math.log(_totals(tf.exp(shifted), ids, count)), ids)


def _minus_max(values: tf.Tensor, ids: tf.Tensor, count: Any) -> tf.Tensor:
    return values - gather(_maxima(values, ids, count), ids)


def _minus_mean(values: tf.Tensor, ids: tf.Tensor, count: Any) -> tf.Tensor:
    return values - gather(tf.math.unsorted_segment_mean(values, ids, count), ids)


def _maxima(values: tf.Tensor, ids: tf.Tensor, count: Any) -> tf.Tensor:
    # Kept finite, because -inf minus -inf is NaN.
    return tf.maximum(tf.math.unsorted_segment_max(values, ids, count), values.dtype.min)


def _totals(exps: tf.Tensor, ids: tf.Tensor, count: Any) -> tf.Tensor:
    # A segment's largest element adds 1, so only a segment that is all -inf is changed.
    return tf.maximum(tf.math.unsorted_segment_sum(exps, ids, count), 1)


def _over_segments(function: SegmentFunction, values: Any, ids: Any, count: Any) -> tf.Tensor:
    values, ids, count = _checked(values, ids, count)
    if ids.shape.rank != 1 or not values.shape[:1].is_compatible_with(ids.shape):
        raise ValueError(f"Values of shape {values.shape} need one id for each row, not shape {ids.shape}.")
    # Sums in half precision stall after a few hundred terms.
    wide = tf.cast(values, tf.float64 if values.dtype == tf.float64 else tf.float32)
    if (values.shape.num_elements() or 0) >= WORTH_COMPILING and ids.shape[0]:
        # The softmax's gradient needs only its result, so it does not repeat the forward pass.
        function = (
            functools.partial(softmax, compile_parts=True) if function is softmax else _compiled(function)
        )
    return tf.cast(function(wide, ids, count), values.dtype)


@functools.cache
def _compiled(function: SegmentFunction) -> SegmentFunction:
    program = differentiable(lambda values, ids, frame: function(values, ids, length(frame)))
    return lambda values, ids, count: program(values, ids, tf.zeros([count, 0]))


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
