"""Scores of `logits` [N, C] for class numbers [N], or for labels [N, C]. A node of label -1 is skipped."""

import tensorflow as tf

from utils.nn import metrics


def accuracy(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    return metrics.masked_accuracy(logits, tf.one_hot(labels, logits.shape[-1]), labels >= 0)


def micro_f1(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    return metrics.micro_f1(logits, labels, labels[:, 0] >= 0)


def counts(logits: tf.Tensor, labels: tf.Tensor) -> list[tf.Tensor]:
    """For each class or label: the nodes that are rightly given it, that are given it, and that have it."""
    if labels.shape.rank == 2:
        given, had = tf.cast((logits > 0) & (labels >= 0), tf.float32), tf.cast(labels > 0, tf.float32)
    else:
        given = tf.one_hot(tf.where(labels >= 0, tf.argmax(logits, axis=1), -1), logits.shape[1])
        had = tf.one_hot(labels, logits.shape[1])
    return [tf.reduce_sum(each, axis=0) for each in (given * had, given, had)]


def macro_f1(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """The mean over the classes that some node has or is given."""
    hits, given, had = counts(logits, labels)
    return tf.math.divide_no_nan(
        tf.reduce_sum(tf.math.divide_no_nan(2 * hits, given + had)), tf.reduce_sum(tf.sign(given + had))
    )


def roc_auc(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """The chance that a node of class 1 ranks above one of class 0. It is 0.5 if either class is absent."""
    negatives, positives = _by_threshold(logits, labels)
    above = tf.reduce_sum(negatives * (tf.cumsum(positives) - positives / 2))
    pairs = tf.reduce_sum(negatives) * tf.reduce_sum(positives)
    return tf.cast(tf.where(pairs > 0, above / pairs, 0.5), tf.float32)


def average_precision(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Of class 1: the mean of the precision at each of its nodes."""
    negatives, positives = _by_threshold(logits, labels)
    precisions = tf.math.divide_no_nan(tf.cumsum(positives), tf.cumsum(positives + negatives))
    return tf.cast(
        tf.math.divide_no_nan(tf.reduce_sum(positives * precisions), tf.reduce_sum(positives)), tf.float32
    )


def average_precision_of_first(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    return average_precision(-logits, tf.where(labels >= 0, 1 - labels, labels))


def _by_threshold(logits: tf.Tensor, labels: tf.Tensor) -> list[tf.Tensor]:
    """How many nodes of class 0 and of class 1 have each distinct score, the highest first."""
    count = tf.shape(labels)[0]
    scores, order = tf.math.top_k(logits[:, 1] - logits[:, 0], count)
    places = tf.cumsum(tf.cast(scores != tf.concat([scores[:1], scores[:-1]], 0), tf.int32))
    classes = tf.one_hot(tf.gather(labels, order), 2, dtype=tf.float64)
    return tf.unstack(tf.math.unsorted_segment_sum(classes, places, count), axis=1)
