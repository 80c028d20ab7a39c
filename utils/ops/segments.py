"""The formulas behind `utils/segment.py`, for checked tensors."""

import functools
import math
from collections.abc import Callable

import tensorflow as tf

from utils.ops import tuning
from utils.ops.sparse import gather
from utils.ops.xla import Size, differentiable, length, stored

MODERATE = 40  # up to this magnitude, exps, their sums and quotients stay within float32

SegmentFunction = Callable[..., tf.Tensor]  # of values, ids and the number of segments


def apply(function: SegmentFunction, values: tf.Tensor, ids: tf.Tensor, count: Size) -> tf.Tensor:
    """One of the functions below, compiled if that pays."""
    if (values.shape.num_elements() or 0) < tuning.WORTH_COMPILING or not ids.shape[0]:
        return function(values, ids, count)
    if function is softmax:  # its gradient needs only its result, so it does not repeat the forward pass
        return softmax(values, ids, count, compile_parts=True)
    return _compiled(function)(values, ids, count)


def softmax(values: tf.Tensor, ids: tf.Tensor, count: Size, compile_parts: bool = False) -> tf.Tensor:
    forward: SegmentFunction = _softmax_values
    backward: SegmentFunction = _softmax_gradient
    if compile_parts:
        forward, backward = map(_compiled, (_large_softmax_values, backward))

    @tf.custom_gradient
    def normalize(values: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        result = forward(values, ids, count)
        return result, lambda upstream: backward((result, tf.convert_to_tensor(upstream)), ids, count)

    return normalize(values)


def _softmax_values(values: tf.Tensor, ids: tf.Tensor, count: Size) -> tf.Tensor:
    return _shares(tf.reshape(_shifted_exps(values, ids, count), tf.shape(values)), ids, count)


def _large_softmax_values(values: tf.Tensor, ids: tf.Tensor, count: Size) -> tf.Tensor:
    """The shift cancels, and only keeps exp in range. So moderate values are spared its two passes."""
    flat = tf.reshape(values, [-1])
    # A sum, since XLA's maximum can forget what came before a NaN.
    moderate = tf.reduce_sum(tf.maximum(tf.abs(flat) - MODERATE, 0)) == 0
    exps = tf.cond(moderate, lambda: tf.exp(flat), lambda: _shifted_exps(values, ids, count))
    return _shares(tf.reshape(exps, tf.shape(values)), ids, count)


def _shifted_exps(values: tf.Tensor, ids: tf.Tensor, count: Size) -> tf.Tensor:
    """exp of each value less its segment's largest, flattened."""
    # Under XLA, `_maxima` first copies the values. A scatter does not, but it can serve only here, where
    # no gradient is taken: its own would count `lowest` among the ties.
    shape = tf.concat([[tf.cast(count, tf.int32)], tf.shape(values)[1:]], 0)
    lowest = tf.fill(shape, tf.constant(values.dtype.min, values.dtype))
    shifted = values - tf.gather(tf.tensor_scatter_nd_max(lowest, ids[:, tf.newaxis], values), ids)
    # XLA vectorises exp only over a flat array that is apart from the gather.
    return tf.exp(stored(tf.reshape(shifted, [-1])))


def _shares(exps: tf.Tensor, ids: tf.Tensor, count: Size) -> tf.Tensor:
    return exps / tf.gather(_totals(exps, ids, count), ids)


def _softmax_gradient(known: tuple[tf.Tensor, tf.Tensor], ids: tf.Tensor, count: Size) -> tf.Tensor:
    result, upstream = known
    weighted = result * upstream
    return weighted - result * tf.gather(tf.math.unsorted_segment_sum(weighted, ids, count), ids)


def log_softmax(values: tf.Tensor, ids: tf.Tensor, count: Size) -> tf.Tensor:
    shifted = values - tf.stop_gradient(tf.gather(_maxima(values, ids, count), ids))
    return shifted - gather(tf.math.log(_totals(tf.exp(shifted), ids, count)), ids)


def minus_max(values: tf.Tensor, ids: tf.Tensor, count: Size) -> tf.Tensor:
    # XLA's maximum passes over a NaN, which must show in its whole segment, as it does in the mean.
    nans = tf.math.unsorted_segment_sum(tf.where(tf.math.is_nan(values), values, 0), ids, count)
    return values - gather(_maxima(values, ids, count) + nans, ids)


def minus_mean(values: tf.Tensor, ids: tf.Tensor, count: Size) -> tf.Tensor:
    return values - gather(tf.math.unsorted_segment_mean(values, ids, count), ids)


def _maxima(values: tf.Tensor, ids: tf.Tensor, count: Size) -> tf.Tensor:
    # Kept finite, because -inf minus -inf is NaN.
    return tf.maximum(tf.math.unsorted_segment_max(values, ids, count), values.dtype.min)


def _totals(exps: tf.Tensor, ids: tf.Tensor, count: Size) -> tf.Tensor:
    # A segment's largest element adds at least this floor, so only a segment that is all -inf is changed.
    return tf.maximum(tf.math.unsorted_segment_sum(exps, ids, count), math.exp(-MODERATE))


@functools.cache
def _compiled(function: SegmentFunction) -> SegmentFunction:
    program = differentiable(lambda values, ids, shape_holder: function(values, ids, length(shape_holder)))
    return lambda values, ids, count: program(values, ids, tf.zeros([count, 0]))
