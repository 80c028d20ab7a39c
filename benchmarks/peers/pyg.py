"""PyTorch Geometric."""

from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
import torch_geometric.utils
from torch import Tensor, nn
from torch_geometric.nn import DenseGATConv, GATConv, GCNConv

from benchmarks.inputs import Segments, Training
from benchmarks.peers import torch_work
from benchmarks.timing import Call


def csr_tensor(matrix: sp.csr_array) -> Tensor:
    """As a graph, a little faster than an edge index for GAT and much faster for GCN."""
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    return torch.sparse_csr_tensor(starts, columns, matrix.data, matrix.shape)


def attention(inputs: int, units: int, heads: int, dropout: float, concat: bool) -> GATConv:
    return GATConv(inputs, units, heads, concat, dropout=dropout, add_self_loops=False)


class DenseAttention(DenseGATConv):
    def __init__(self, inputs: int, units: int, heads: int, dropout: float, concat: bool) -> None:
        super().__init__(inputs, units, heads, concat, dropout=dropout)

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        return super().forward(x, adjacency, add_loop=False).squeeze(0)


class SparseProjection(nn.Module):
    """Dropout on the stored entries of a CSR tensor, and a projection. PyG has nothing of the kind."""

    def __init__(self, dense: nn.Module, dropout: float) -> None:
        super().__init__()
        self.weight, self.dropout = nn.Parameter(dense.weight.detach().T.contiguous()), nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        dropped = torch.sparse_csr_tensor(
            x.crow_indices(), x.col_indices(), self.dropout(x.values()), x.shape
        )
        return dropped @ self.weight


PYG = torch_work.Library(csr_tensor, attention)
DENSE_PYG = torch_work.Library(lambda adjacency: torch.from_numpy(adjacency.toarray()), DenseAttention)

gat = partial(torch_work.gat, PYG)
gat_dense = partial(torch_work.gat, DENSE_PYG)
gat_batches = partial(torch_work.gat_batches, PYG)
layer = partial(torch_work.layer, PYG)


def gat_sparse_features(inputs: Training) -> Call:
    model = PYG.model(inputs)
    model.dropouts[0] = nn.Identity()
    model.layers[0].lin = SparseProjection(model.layers[0].lin, inputs.recipe.dropout)
    return torch_work.gat(PYG, inputs, model, csr_tensor(sp.csr_array(inputs.features)))


def dgi(inputs: Training) -> Call:
    convolution = GCNConv(inputs.features.shape[1], inputs.recipe.hid_units[0], cached=True)
    return torch_work.dgi(convolution, csr_tensor(inputs.adjacency), inputs)


def softmax(inputs: Segments) -> Call:
    starts = torch.from_numpy(inputs.segment_ids.searchsorted(np.arange(inputs.num_segments + 1)))
    normalize = partial(torch_geometric.utils.softmax, ptr=starts)
    return torch_work.with_gradients(normalize, inputs.values, inputs.upstream)
