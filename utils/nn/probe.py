"""Logistic regression on fixed representations, many at once."""

from typing import Any

import keras
import tensorflow as tf

from utils.nn.base import glorot, serializable
from utils.ops.sparse import SparseMatrix, matmul


@serializable
class LogReg(keras.layers.Layer):
    """A linear classifier with Glorot weights: from [N, D] to the logits [N, nb_classes].

    With `copies`, that many independent classifiers in one product: [copies, N, nb_classes].
    """

    def __init__(self, nb_classes: int, copies: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.nb_classes, self.copies = nb_classes, copies

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = (input_shape[-1], self.copies or 1, self.nb_classes)
        self.kernel = self.add_weight(shape, glorot(input_shape[-1], self.nb_classes), name="kernel")
        self.bias = self.add_weight(shape[1:], "zeros", name="bias")

    def call(self, x: Any) -> tf.Tensor:
        if isinstance(x, SparseMatrix):
            logits = matmul(x, x.values[:, tf.newaxis], self.kernel) + self.bias
        else:
            logits = tf.tensordot(x, self.kernel, 1) + self.bias
        return tf.transpose(logits, [1, 0, 2]) if self.copies else logits[..., 0, :]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"nb_classes": self.nb_classes, "copies": self.copies}
