"""The models of the GAT paper."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from utils.layers import ConstantAttention, GraphAttention
from utils.nn.base import Activation, GraphStack, Regularizer, serializable
from utils.nn.gcn import GCN
from utils.ops.random import Rate


@serializable
class GAT(GraphStack):
    """Hidden attention layers with concatenated heads, then one whose averaged heads are the logits.

    Call it on the inputs that `GraphAttention` takes. It returns [..., N, nb_classes].

    Args:
        nb_classes: The number of logits.
        hid_units: The width of one head in each hidden layer.
        n_heads: The number of heads in each hidden layer, and in the output layer.
        activation: The activation of the hidden layers.
        ffd_drop: The dropout rate of features.
        attn_drop: The dropout rate of attention coefficients.
        residual: Whether the hidden layers after the first have skip connections, as in the paper.
        skip_everywhere: Whether every layer has one.
        v2: Whether to score edges as GATv2 does.
        l2_coef: Adds `l2_coef * sum(w²) / 2` over all weights to the model's losses.
    """

    layer_class = GraphAttention

    def __init__(
        self,
        nb_classes: int,
        hid_units: Sequence[int] = (8,),
        n_heads: Sequence[int] = (8, 1),
        activation: Activation = "elu",
        ffd_drop: Rate = 0.0,
        attn_drop: Rate = 0.0,
        residual: bool = False,
        skip_everywhere: bool = False,
        v2: bool = False,
        l2_coef: Rate = 0.0,
        **kwargs: Any,
    ) -> None:
        if len(n_heads) != len(hid_units) + 1:
            raise ValueError(
                f"n_heads is {list(n_heads)}, where {len(hid_units) + 1} numbers were expected: one for each "
                f"of hid_units {list(hid_units)}, and one for the output layer."
            )
        output = len(hid_units)
        super().__init__(
            [
                self.layer_class(
                    units,
                    heads,
                    concat=depth < output,
                    activation=activation if depth < output else None,
                    in_drop=ffd_drop,
                    coef_drop=attn_drop,
                    residual=skip_everywhere or (residual and 0 < depth < output),
                    v2=v2,
                    regularizer=l2(l2_coef),
                    dtype=kwargs.get("dtype"),
                )
                for depth, (units, heads) in enumerate(zip([*hid_units, nb_classes], n_heads, strict=True))
            ],
            **kwargs,
        )
        self.residual, self.skip_everywhere, self.l2_coef = residual, skip_everywhere, l2_coef

    def get_config(self) -> dict[str, Any]:
        first = self.hops[0].get_config()
        return super().get_config() | {
            "nb_classes": self.hops[-1].units,
            "hid_units": [layer.units for layer in self.hops[:-1]],
            "n_heads": [layer.heads for layer in self.hops],
            "activation": first["activation"],
            "ffd_drop": first["in_drop"],
            "attn_drop": first["coef_drop"],
            "residual": self.residual,
            "skip_everywhere": self.skip_everywhere,
            "v2": first["v2"],
            "l2_coef": self.l2_coef,
        }


@serializable
class SpGAT(GAT):
    """The original's name for `GAT` on a sparse adjacency. Both compute in the form that they are given."""


@serializable
class ConstGAT(GAT):
    """`GAT` with the same attention on every neighbour."""

    layer_class = ConstantAttention


@serializable
class GCNClassifier(GraphStack):
    """The paper's GCN baseline. As in Kipf's code, it has no biases and only the first layer is penalised."""

    def __init__(
        self,
        nb_classes: int,
        hid_units: Sequence[int] = (64,),
        ffd_drop: Rate = 0.0,
        l2_coef: Rate = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            [
                GCN(
                    units,
                    "relu" if depth < len(hid_units) else None,
                    use_bias=False,
                    in_drop=ffd_drop,
                    regularizer=l2(l2_coef) if depth == 0 else None,
                    dtype=kwargs.get("dtype"),
                )
                for depth, units in enumerate([*hid_units, nb_classes])
            ],
            **kwargs,
        )
        self.l2_coef = l2_coef

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "nb_classes": self.hops[-1].units,
            "hid_units": [layer.units for layer in self.hops[:-1]],
            "ffd_drop": float(self.hops[0].in_drop),
            "l2_coef": self.l2_coef,
        }


class _VariableL2(keras.Regularizer):
    def __init__(self, coefficient: tf.Variable) -> None:
        self.coefficient = coefficient

    def __call__(self, weight: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.coefficient / 2, weight.dtype) * tf.reduce_sum(tf.square(weight))


def l2(coefficient: Rate) -> Regularizer:
    if isinstance(coefficient, tf.Variable):
        return _VariableL2(coefficient)
    return keras.regularizers.L2(coefficient / 2) if coefficient else None
