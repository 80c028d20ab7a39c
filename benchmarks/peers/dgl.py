"""The Deep Graph Library, on PyTorch."""

from functools import partial

import dgl
import numpy as np
import scipy.sparse as sp
import torch
from dgl.nn import GATConv, GraphConv
from torch import Tensor

from benchmarks.inputs import Segments, Training, dense, with_self_loops
from benchmarks.peers import torch_work
from benchmarks.timing import Call


def prepared_graph(senders: np.ndarray, receivers: np.ndarray, num_nodes: int) -> dgl.DGLGraph:
    ends = torch.from_numpy(senders), torch.from_numpy(receivers)
    graph = dgl.graph(ends, num_nodes=num_nodes, idtype=torch.int64)
    graph.create_formats_()
    return graph


def graph_of(adjacency: sp.csr_array) -> dgl.DGLGraph:
    receivers, senders = adjacency.tocoo().coords
    return prepared_graph(senders, receivers, adjacency.shape[0])


class Attention(GATConv):
    def __init__(self, inputs: int, units: int, heads: int, dropout: float, concat: bool) -> None:
        # Allowing nodes without edges skips a check of all degrees in every call.
        super().__init__(inputs, units, heads, attn_drop=dropout, allow_zero_in_degree=True)
        self.concat = concat

    def forward(self, x: Tensor, graph: dgl.DGLGraph) -> Tensor:
        heads = super().forward(graph, x)
        return heads.flatten(1) if self.concat else heads.mean(1)


class Convolution(GraphConv):
    def forward(self, x: Tensor, graph: dgl.DGLGraph) -> Tensor:
        return super().forward(graph, x)


DGL = torch_work.Library(graph_of, Attention)

gat = partial(torch_work.gat, DGL)
gat_batches = partial(torch_work.gat_batches, DGL)
layer = partial(torch_work.layer, DGL)


def gat_sampled(inputs: Training) -> Call:
    adjacency = with_self_loops(inputs.adjacency)
    # Sampling reads only the edges into each node, so the other formats are never built.
    starts, senders = (torch.from_numpy(part).long() for part in (adjacency.indptr, adjacency.indices))
    graph = dgl.graph(("csc", (starts, senders, [])), num_nodes=adjacency.shape[0])
    sampler = dgl.dataloading.NeighborSampler(list(inputs.recipe.fanouts))
    trainer = torch_work.Trainer(DGL.model(inputs), inputs.recipe)
    features, labels = torch.from_numpy(dense(inputs.features)), torch.from_numpy(inputs.labels).long()
    rng, candidates = np.random.default_rng(0), np.flatnonzero(inputs.train_mask)

    def step() -> float:
        centres = torch.from_numpy(rng.choice(candidates, inputs.recipe.batch_size, replace=False))
        nodes, _, blocks = sampler.sample_blocks(graph, centres)
        batch = torch_work.Batch(features.index_select(0, nodes), blocks, slice(None), labels[centres])
        return trainer.update(batch)

    return step


def dgi(inputs: Training) -> Call:
    convolution = Convolution(inputs.features.shape[1], inputs.recipe.hid_units[0], allow_zero_in_degree=True)
    return torch_work.dgi(convolution, graph_of(with_self_loops(inputs.adjacency)), inputs)


def softmax(inputs: Segments) -> Call:
    graph = prepared_graph(inputs.segment_ids, inputs.segment_ids, inputs.num_segments)
    return torch_work.with_gradients(partial(dgl.ops.edge_softmax, graph), inputs.values, inputs.upstream)
