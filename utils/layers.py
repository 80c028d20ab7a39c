"""Graph attention (Veličković et al. 2018)."""

from numbers import Integral
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from utils.nn.base import Activation, GraphLayer, Regularizer, glorot, serializable
from utils.nn.inputs import Inputs, Mask
from utils.ops.activations import leaky_relu
from utils.ops.adjacency import Tensor, as_tensor, shape_of
from utils.ops.blocks import Block, SparseBlock
from utils.ops.checks import checked_rate, checked_size
from utils.ops.projection import Projection, dots
from utils.ops.random import Dropout, Rate
from utils.ops.sparse import Features

LEAKY_SLOPE = 0.2

Outputs: TypeAlias = tf.Tensor | tuple[tf.Tensor, ...]


@serializable
class GraphAttention(GraphLayer):
    """Multi-head graph attention. Node i attends to itself, and to each j with `adjacency[i, j] != 0`.

        z_i      = x_i W
        e_ij     = leaky_relu(z_i . a_self + b_self + z_j . a_neighbor + b_neighbor)
        alpha_ij = softmax_j(e_ij)
        out_i    = activation(sum_j alpha_ij z_j + bias)

    Call it on `[features, adjacency]` or `[features, adjacency, edge_features]`:

        features       [N, D] or [B, N, D], dense or sparse
        adjacency      [N, N] or [B, N, N], dense or sparse, or the result of `prepare_graph`
        edge_features  a row for each stored entry of a sparse adjacency; [..., N, N, width] if dense

    It returns [..., N, heads * units], or [..., N, units] if the heads are averaged. With
    `return_attention=True` it returns `(output, edges, alpha)`: each edge as ([graph,] receiver, sender), and
    its coefficients [edges, heads] from before dropout.

    Args:
        units: The width of one head.
        heads: The number of heads.
        concat: Whether to concatenate the heads, or average them.
        activation: A Keras activation, or "prelu" for one learned slope.
        in_drop: The dropout rate of x and of z. Each head draws its own masks.
        coef_drop: The dropout rate of alpha.
        residual: Whether to add x, through a projection unless it is as wide as one head.
        v2: Whether to score as GATv2 (Brody et al. 2022), e_ij = a . leaky_relu(x_i W_self + b_self + z_j)
        regularizer: A Keras regularizer for all weights, biases too.
        preprocessed: Whether to take the adjacency as the originals do: no self-loops are added, a dense one
            is a bias that is added to the scores, and the values of a sparse one multiply them.
    """

    settings: tuple[str, ...] = "units", "heads", "concat", "residual", "v2", "preprocessed"
    rates = "in_drop", "coef_drop", "in_drop"  # of x, alpha and z

    def __init__(
        self,
        units: int,
        heads: int = 1,
        concat: bool = True,
        activation: Activation = None,
        in_drop: Rate = 0.0,
        coef_drop: Rate = 0.0,
        residual: bool = False,
        v2: bool = False,
        regularizer: Regularizer = None,
        preprocessed: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, activation, regularizer, preprocessed, **kwargs)
        self.heads, self.concat, self.residual, self.v2 = checked_size("heads", heads), concat, residual, v2
        self.in_drop, self.coef_drop = checked_rate("in_drop", in_drop), checked_rate("coef_drop", coef_drop)

    def attend(self, x: Features, block: Block, edges: tf.Tensor | None, *drops: Dropout) -> list[tf.Tensor]:
        """The output and alpha, for R receivers that gather from S senders over E edges, with H heads."""
        drop_x, drop_alpha, drop_z = drops
        z = self.project(x, self.kernel, block, drop_x)  # [S, H, F]
        alpha = block.softmax(self.scores(z, block, edges))  # [E, H]
        out = z.weighted_sum(drop_alpha(alpha), drop_z) + self.bias  # [R, H, F]
        if self.residual:
            out += self.skip(x, block, drop_x)
        out = tf.reshape(out, [-1, self.heads * self.units]) if self.concat else tf.reduce_mean(out, axis=1)
        return [self.activate(out), alpha]

    def scores(self, z: Projection, block: Block, edges: tf.Tensor | None) -> tf.Tensor:
        if self.v2:
            own = self.project(z.x, self.self_kernel, block, z.drop).of_receivers()  # under the masks of z
            e = block.at_receivers(own + self.self_bias) + block.at_senders(z.values)  # [E, H, F]
        else:
            own, other = z.dots(self.self_kernel, self.neighbor_kernel)  # [S, H] each
            e = block.at_receivers(own + self.self_bias) + block.at_senders(other + self.neighbor_bias)
        e = leaky_relu(self.with_edge_terms(e, block, edges), LEAKY_SLOPE)
        return dots(e, self.score_kernel)[0] if self.v2 else e

    def with_edge_terms(self, e: tf.Tensor, block: Block, edges: tf.Tensor | None) -> tf.Tensor:
        """Add the features of the `edges` to `e`. A preprocessed sparse adjacency's values multiply it."""
        if edges is not None:
            kernel = self.edge_kernel if self.v2 else dots(self.edge_kernel, self.edge_score_kernel)[0]
            e += tf.tensordot(edges if self.preprocessed else _with_mean_on_loops(edges, block), kernel, 1)
        if self.preprocessed and isinstance(block, SparseBlock):
            e *= tf.reshape(block.weights, [-1] + [1] * (e.shape.rank - 1))
        return e

    def skip(self, x: Features, block: Block, drop: Dropout) -> tf.Tensor:
        if self.width != self.units:
            return self.project(x, self.skip_kernel, block, drop).of_receivers() + self.skip_bias
        # A product all the same, to get each head's mask on any kind of x.
        identity = tf.stack([tf.eye(self.units, dtype=self.sum_dtype)] * self.heads, axis=1)
        return self.project(x, identity, block, drop).of_receivers()

    def propagate(self, x: Features, block: Block, edges: tf.Tensor | None, *drops: Dropout) -> tf.Tensor:
        return self.attend(x, block, edges, *drops)[0]

    def call(
        self, inputs: Inputs, training: bool = False, mask: Mask = None, return_attention: bool = False
    ) -> Outputs:
        if not return_attention:
            return super().call(inputs, training, mask)
        hop = self.hop(inputs, mask)
        output, alpha = self.run(type(self).attend, hop, training)
        edges, alpha = hop.block.listed(alpha)
        if len(hop.receivers) == 2:
            size = tf.cast(hop.receivers[1], tf.int64)
            edges = tf.concat([edges[:, :1] // size, edges % size], axis=1)
        return self.shaped(output, hop), edges, tf.cast(alpha, self.compute_dtype)

    @property
    def output_width(self) -> int:
        return self.heads * self.units if self.concat else self.units

    def add_weights(self, width: int, edge_width: int) -> None:
        self.kernel = self.new_projection("kernel", width)
        self.add_score_weights(width, edge_width)
        self.bias = self.new_weight("bias", [self.heads, self.units])
        if self.residual and width != self.units:
            self.skip_kernel = self.new_projection("skip_kernel", width)
            self.skip_bias = self.new_weight("skip_bias", [self.heads, self.units])

    def add_score_weights(self, width: int, edge_width: int) -> None:
        if self.v2:
            self.self_kernel = self.new_projection("self_kernel", width)
            self.self_bias = self.new_weight("self_bias", [self.heads, self.units])
            self.score_kernel = self.new_vectors("score_kernel")
        else:
            self.self_kernel = self.new_vectors("self_kernel")
            self.self_bias = self.new_weight("self_bias", [self.heads])
            self.neighbor_kernel = self.new_vectors("neighbor_kernel")
            self.neighbor_bias = self.new_weight("neighbor_bias", [self.heads])
        if edge_width:
            self.edge_kernel = self.new_projection("edge_kernel", edge_width)
            if not self.v2:
                self.edge_score_kernel = self.new_vectors("edge_score_kernel")

    def new_projection(self, name: str, width: int) -> keras.Variable:
        return self.new_weight(name, [width, self.heads, self.units], glorot(width, self.units))

    def new_vectors(self, name: str) -> keras.Variable:
        return self.new_weight(name, [self.heads, self.units], glorot(self.units, 1))

    def compute_output_spec(self, inputs: Inputs, return_attention: object = False, **_: object) -> Outputs:
        output = super().compute_output_spec(inputs)
        edges = keras.KerasTensor((None, len(output.shape)), "int64")
        alpha = keras.KerasTensor((None, self.heads), self.compute_dtype)
        return (output, edges, alpha) if return_attention else output


@serializable
class ConstantAttention(GraphAttention):
    """The paper's Const-GAT: every edge has the same score."""

    def scores(self, z: Projection, block: Block, edges: tf.Tensor | None) -> tf.Tensor:
        return tf.zeros([*shape_of(block.present), self.heads], self.sum_dtype)

    def add_score_weights(self, width: int, edge_width: int) -> None:
        pass


def _with_mean_on_loops(features: tf.Tensor, block: Block) -> tf.Tensor:
    """As in PyG, a self-loop gets the mean features of its node's other edges."""
    others = tf.cast(block.present & ~block.is_loop(), features.dtype)[..., tf.newaxis]
    means = block.total(features * others) / tf.maximum(block.total(others), 1)
    return tf.where(block.is_loop()[..., tf.newaxis], block.at_receivers(means), features)


def attn_head(
    seq: Tensor,
    out_sz: int,
    bias_mat: Tensor,
    activation: Activation,
    in_drop: Rate = 0.0,
    coef_drop: Rate = 0.0,
    residual: bool = False,
) -> tf.Tensor:
    """A new head on `seq` [B, N, D] and the `bias_mat` [B, N, N] of `adj_to_bias`: [B, N, out_sz].

    On concrete tensors the dropout rates apply at once, as in the original. In a Keras model they apply in
    training only.
    """
    head = GraphAttention(out_sz, 1, True, activation, in_drop, coef_drop, residual, preprocessed=True)
    inputs = [seq, bias_mat]
    return head(inputs) if isinstance(seq, keras.KerasTensor) else head(inputs, training=True)


def sp_attn_head(
    seq: Tensor,
    out_sz: int,
    adj_mat: Tensor,
    activation: Activation,
    nb_nodes: int | None,
    in_drop: Rate = 0.0,
    coef_drop: Rate = 0.0,
    residual: bool = False,
) -> tf.Tensor:
    """`attn_head` over the entries of the sparse `adj_mat`, [N, N] or [B, N, N], of `preprocess_adj_bias`."""
    adj_mat = as_tensor(adj_mat)
    if not (isinstance(adj_mat, tf.SparseTensor) or getattr(adj_mat, "sparse", False)):
        raise TypeError(f"adj_mat must be sparse, not {type(adj_mat).__name__}. Or use attn_head.")
    if isinstance(nb_nodes, Integral) and seq.shape[-2] not in (nb_nodes, None):
        raise ValueError(f"nb_nodes is {nb_nodes}, but seq has shape {tuple(seq.shape)}.")
    return attn_head(seq, out_sz, adj_mat, activation, in_drop, coef_drop, residual)
