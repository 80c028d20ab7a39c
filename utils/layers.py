"""Graph attention (Veličković et al. 2018)."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import keras
import tensorflow as tf

from utils.nn.base import GraphLayer, glorot, serializable
from utils.ops import tuning
from utils.ops.adjacency import as_tensor, shape_of
from utils.ops.blocks import Block, SparseBlock, shared_sum
from utils.ops.checks import checked_rate, checked_size
from utils.ops.projection import dots
from utils.ops.random import dropout
from utils.ops.sparse import Features
from utils.ops.xla import stored

LEAKY_SLOPE = 0.2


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

    def __init__(
        self,
        units: int,
        heads: int = 1,
        concat: bool = True,
        activation: Any = None,
        in_drop: float = 0.0,
        coef_drop: float = 0.0,
        residual: bool = False,
        v2: bool = False,
        regularizer: Any = None,
        preprocessed: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, activation, regularizer, preprocessed, **kwargs)
        self.heads, self.concat, self.residual, self.v2 = checked_size("heads", heads), concat, residual, v2
        self.in_drop, self.coef_drop = checked_rate("in_drop", in_drop), checked_rate("coef_drop", coef_drop)
        self._compiled_attend = self.program(self.attend)

    def attend(self, x: Features, block: Block, key: Any, edge_features: Any) -> tuple[tf.Tensor, tf.Tensor]:
        z = self.project(x, self.kernel, self.in_drop, key)  # [S, H, F]
        alpha = block.softmax(self.scores(x, z, block, key, edge_features))  # [edges, H]
        out = self.weighted_sum(dropout(alpha, self.coef_drop, key, 1), x, z, block, key)
        out += self.read(self.bias)  # [R, H, F]
        if self.residual:
            out += self.skip(x, block, key)
        out = tf.reshape(out, [-1, self.output_width]) if self.concat else tf.reduce_mean(out, axis=1)
        return self.activate(out), alpha

    def scores(self, x: Features, z: tf.Tensor, block: Block, key: Any, edge_features: Any) -> tf.Tensor:
        if self.v2:
            own, other = self.project_receivers(x, self.self_kernel, block, self.in_drop, key), z
        else:
            own, other = self.node_scores(x, z, block, key)
            own, other = own[: block.num_receivers], other + self.read(self.neighbor_bias)
        e = block.at_receivers(own + self.read(self.self_bias)) + block.at_senders(other)
        if edge_features is not None:
            e += self.edge_term(edge_features, block)
        if self.preprocessed and isinstance(block, SparseBlock):
            e *= tf.reshape(block.weights, [-1] + [1] * (e.shape.rank - 1))
        if isinstance(block, SparseBlock) and not self.v2:
            e = stored(e)  # else XLA stores both gathered terms
        e = tf.nn.leaky_relu(e, LEAKY_SLOPE)
        return self.dot(e, self.score_kernel)[0] if self.v2 else e

    def node_scores(self, x: Features, z: tf.Tensor, block: Block, key: Any) -> list[tf.Tensor]:
        """z . a_self and z . a_neighbor, [S, H] each."""
        vectors = self.self_kernel, self.neighbor_kernel
        if self.projects_last(x, block, key):
            return tf.split(x @ tf.concat(self.dot(self.read(self.kernel), *vectors), axis=1), 2, axis=1)
        return self.dot(z, *vectors)

    def weighted_sum(self, alpha: tf.Tensor, x: Any, z: tf.Tensor, block: Block, key: Any) -> tf.Tensor:
        """sum_j alpha_ij z_j, [R, H, F]."""
        if not self.projects_last(x, block, key):
            return block.weighted_sum(alpha, dropout(z, self.in_drop, key, 2))
        sums, kernel = shared_sum(block, alpha, x), self.read(self.kernel)
        return tf.stack([sums[:, head] @ kernel[:, head] for head in range(self.heads)], axis=1)

    def projects_last(self, x: Features, block: Block, key: Any) -> bool:
        """Without dropout the sums commute with W, and XLA then drops z.

        That pays if x is far narrower than z, or in a sample's table, where the receivers are few.
        """
        plain = isinstance(x, tf.Tensor) and not self.v2 and (key is None or not self.in_drop)
        return plain and (block.is_table or self.units >= max(tuning.WIDENING * self.width, tuning.WIDE_HEAD))

    def edge_term(self, features: tf.Tensor, block: Block) -> tf.Tensor:
        if not self.preprocessed:  # as in PyG, a self-loop gets the mean features of its node's other edges
            others = tf.cast(block.present & ~block.is_loop(), features.dtype)[..., tf.newaxis]
            means = block.total(features * others) / tf.maximum(block.total(others), 1)
            features = tf.where(block.is_loop()[..., tf.newaxis], block.at_receivers(means), features)
        kernel = self.read(self.edge_kernel)
        return tf.tensordot(features, kernel if self.v2 else self.dot(kernel, self.edge_score_kernel)[0], 1)

    def skip(self, x: Features, block: Block, key: Any) -> tf.Tensor:
        if self.width == self.units:  # a product all the same, to get each head's mask on any kind of x
            identity = tf.transpose(tf.eye(self.units, batch_shape=[self.heads]), [1, 0, 2])
            return self.project_receivers(x, identity, block, self.in_drop, key)
        projected = self.project_receivers(x, self.skip_kernel, block, self.in_drop, key)
        return projected + self.read(self.skip_bias)

    def dot(self, x: tf.Tensor, *kernels: keras.Variable) -> list[tf.Tensor]:
        return dots(x, *map(self.read, kernels))

    def propagate(self, x: Features, block: Block, key: Any, edge_features: Any) -> tf.Tensor:
        return self.attend(x, block, key, edge_features)[0]

    def call(self, inputs: Sequence[Any], training: bool = False, return_attention: bool = False) -> Any:
        if not return_attention:
            return super().call(inputs, training)
        hop = self.hop(*inputs)
        output, alpha = self._compiled_attend(hop.x, hop.block, self.key(training), hop.edge_features)
        edges, alpha = hop.block.listed(alpha)
        if len(hop.receivers) == 2:
            size = tf.cast(hop.receivers[1], tf.int64)
            edges = tf.concat([edges[:, :1] // size, edges % size], axis=1)
        return self.shaped(output, hop), edges, tf.cast(alpha, self.compute_dtype)

    @property
    def output_width(self) -> int:
        return self.heads * self.units if self.concat else self.units

    def add_weights(self, width: int, edge_width: int | None) -> None:
        self.kernel = self.new_projection("kernel", width)
        self.add_score_weights(width, edge_width)
        self.bias = self.new_weight("bias", [self.heads, self.units])
        if self.residual and width != self.units:
            self.skip_kernel = self.new_projection("skip_kernel", width)
            self.skip_bias = self.new_weight("skip_bias", [self.heads, self.units])

    def add_score_weights(self, width: int, edge_width: int | None) -> None:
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

    def compute_output_spec(self, inputs: Sequence[Any], return_attention: bool = False, **_: Any) -> Any:
        output = super().compute_output_spec(inputs)
        edges = keras.KerasTensor((None, len(output.shape)), "int64")
        alpha = keras.KerasTensor((None, self.heads), self.compute_dtype)
        return (output, edges, alpha) if return_attention else output

    def get_config(self) -> dict[str, Any]:
        names = ("heads", "concat", "in_drop", "coef_drop", "residual", "v2")
        return super().get_config() | {name: getattr(self, name) for name in names}


@serializable
class ConstantAttention(GraphAttention):
    """The paper's Const-GAT: every edge has the same score."""

    def scores(self, x: Features, z: tf.Tensor, block: Block, key: Any, edge_features: Any) -> tf.Tensor:
        return tf.zeros([*shape_of(block.present), self.heads], z.dtype)

    def add_score_weights(self, width: int, edge_width: int | None) -> None:
        pass


def attn_head(
    seq: Any,
    out_sz: int,
    bias_mat: Any,
    activation: Any,
    in_drop: float = 0.0,
    coef_drop: float = 0.0,
    residual: bool = False,
) -> Any:
    """A new head on `seq` [B, N, D] and the `bias_mat` [B, N, N] of `adj_to_bias`: [B, N, out_sz].

    On concrete tensors the dropout rates apply at once, as in the original. In a Keras model they apply in
    training only.
    """
    head = GraphAttention(out_sz, 1, True, activation, in_drop, coef_drop, residual, preprocessed=True)
    if isinstance(seq, keras.KerasTensor):
        return head([seq, bias_mat])
    return head([seq, bias_mat], training=True)


def sp_attn_head(
    seq: Any,
    out_sz: int,
    adj_mat: Any,
    activation: Any,
    nb_nodes: int | None,
    in_drop: float = 0.0,
    coef_drop: float = 0.0,
    residual: bool = False,
) -> Any:
    """`attn_head` over the entries of the sparse `adj_mat`, [N, N] or [B, N, N], of `preprocess_adj_bias`."""
    adj_mat = as_tensor(adj_mat)
    if not (isinstance(adj_mat, tf.SparseTensor) or getattr(adj_mat, "sparse", False)):
        raise TypeError(f"adj_mat must be sparse, not {type(adj_mat).__name__}. Or use attn_head.")
    if isinstance(nb_nodes, Integral) and seq.shape[-2] not in (nb_nodes, None):
        raise ValueError(f"nb_nodes is {nb_nodes}, but seq has shape {tuple(seq.shape)}.")
    return attn_head(seq, out_sz, adj_mat, activation, in_drop, coef_drop, residual)
