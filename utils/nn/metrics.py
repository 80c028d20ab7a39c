"""The original's masked losses and metrics. Each is taken over the nodes of the mask, and 0 if it is empty.

`logits` and `labels` are [..., classes], the labels one-hot or zeros and ones; `mask` is [...].
"""

from typing import Any

import tensorflow as tf


def masked_softmax_cross_entropy(logits: Any, labels: Any, mask: Any) -> tf.Tensor:
    logits, labels = _floats(logits, labels)
    return masked_mean(-tf.reduce_sum(labels * tf.nn.log_softmax(logits), axis=-1), mask)


def masked_sigmoid_cross_entropy(logits: Any, labels: Any, mask: Any) -> tf.Tensor:
    logits, labels = _floats(logits, labels)
    losses = tf.nn.sigmoid_cross_entropy_with_logits(tf.broadcast_to(labels, tf.shape(logits)), logits)
    return masked_mean(tf.reduce_mean(losses, axis=-1), mask)


def masked_accuracy(logits: Any, labels: Any, mask: Any) -> tf.Tensor:
    logits, labels = _floats(logits, labels)
    return masked_mean(tf.cast(tf.argmax(logits, -1) == tf.argmax(labels, -1), logits.dtype), mask)


def micro_f1(logits: Any, labels: Any, mask: Any) -> tf.Tensor:
    logits, labels = _floats(logits, labels)
    predicted = tf.cast(logits > 0, logits.dtype)
    hits = masked_mean(tf.reduce_sum(predicted * labels, axis=-1), mask)
    return tf.math.divide_no_nan(2 * hits, masked_mean(tf.reduce_sum(predicted + labels, axis=-1), mask))


def _floats(logits: Any, labels: Any) -> tuple[tf.Tensor, tf.Tensor]:
    logits = tf.convert_to_tensor(logits)
    dtype = tf.float64 if logits.dtype == tf.float64 else tf.float32
    logits, labels = tf.cast(logits, dtype), tf.cast(labels, dtype)
    if not logits.shape[-2:].is_compatible_with(labels.shape[-2:]):
        raise ValueError(f"The labels have shape {labels.shape}, where one-hot {logits.shape} was expected.")
    return logits, labels


def masked_mean(values: tf.Tensor, mask: Any) -> tf.Tensor:
    mask = tf.broadcast_to(tf.cast(mask, values.dtype), tf.shape(values))
    return tf.math.divide_no_nan(tf.reduce_sum(values * mask), tf.reduce_sum(mask))
