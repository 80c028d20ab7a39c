"""The suites: which work is timed, on which inputs, by whom."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from benchmarks import generators
from benchmarks.inputs import Inputs, Recipe, Training
from utils.data.datasets import load_dataset
from utils.data.scaling import Scaling


@dataclass(frozen=True)
class Case:
    name: str
    description: str
    work: str  # the function that each contestant's module defines for it
    inputs: Callable[[], Inputs]
    contestants: tuple[str, ...] = ("ours", "pyg", "dgl")
    turns: int = 1  # processes for each contestant; an odd number, whose median counts


@dataclass(frozen=True)
class Suite:
    name: str
    description: str
    cases: tuple[Case, ...]


GAT = Recipe()
GAT_PUBMED = Recipe(n_heads=(8, 8), l2_coef=1e-3, lr=0.01)
GAT_PPI = Recipe((256, 256), (4, 4, 6), residual=True, dropout=0, l2_coef=0, batch_size=2)
GAT_SAMPLED = Recipe((32,), (4, 1), dropout=0, l2_coef=0, batch_size=1024, fanouts=(10, 10))


def _dgi(width: int) -> Recipe:
    return Recipe((width,), (), dropout=0, l2_coef=0, lr=0.001)


def _dataset(name: str, recipe: Recipe, scaling: str = "rows") -> Callable[[], Training]:
    def load() -> Training:
        graph = load_dataset(name)
        assert graph.labels is not None
        features = Scaling.fit(scaling, graph).apply(graph.features)
        masks = graph.train_mask, graph.val_mask
        return Training(graph.adjacency, features, graph.labels, *masks, graph.graph_ids, recipe)

    return load


def _generated(
    name: str, text: str, nodes: int, recipe: Recipe = GAT, work: str = "gat", **graph: Any
) -> Case:
    return Case(name, text, work, partial(generators.training, nodes, recipe, **graph))


def _layer(name: str, edges: int, turns: int) -> Case:
    inputs, contestants = partial(generators.layer, edges), ("ours", "ours-plain", "pyg", "dgl")
    return Case(name, f"Layer, about {edges:,} edges", "layer", inputs, contestants, turns)


EVERYONE = ("ours", "pyg", "pyg-sparse", "dgl", "spektral", "spektral-sparse")

PAPERS = Suite(
    "papers",
    "One epoch of the papers' recipes. GAT's is its updates and one validation pass; DGI's is one update.",
    (
        Case("gat-cora", "GAT, Cora", "gat", _dataset("cora", GAT), EVERYONE, turns=3),
        Case("gat-citeseer", "GAT, Citeseer", "gat", _dataset("citeseer", GAT), EVERYONE, turns=3),
        Case("gat-pubmed", "GAT, Pubmed", "gat", _dataset("pubmed", GAT_PUBMED), EVERYONE),
        Case("gat-cora-dense", "Dense GAT, Cora", "gat_dense", _dataset("cora", GAT), ("ours", "pyg")),
        Case("gat-ppi", "GAT, PPI", "gat_batches", _dataset("ppi", GAT_PPI, "standard")),
        Case("dgi-cora", "DGI, Cora", "dgi", _dataset("cora", _dgi(512)), turns=3),
        Case("dgi-citeseer", "DGI, Citeseer", "dgi", _dataset("citeseer", _dgi(512))),
        Case("dgi-pubmed", "DGI, Pubmed", "dgi", _dataset("pubmed", _dgi(256))),
        Case("probes", "All 50 probes on Cora", "probes", _dataset("cora", GAT), ("ours",)),
    ),
)

LAYERS = Suite(
    "layers",
    "One forward and backward pass, with gradients for all weights and inputs. The layer has 8 heads of 8 "
    "units, 64 dense features and power-law degrees; the softmax has sorted segments of power-law sizes.",
    (
        _layer("layer-10k", 10_000, turns=7),
        _layer("layer-1m", 1_000_000, turns=3),
        _layer("layer-5m", 5_000_000, turns=1),
        Case(
            "softmax-5m",
            "Segment softmax, 5,000,000 × 8",
            "softmax",
            partial(generators.segments, 5_000_000),
            turns=5,
        ),
    ),
)

SAMPLED = Suite(
    "sampled",
    "One update of GAT with its sampling: 4 heads of 32 units, 1,024 nodes a batch, fan-outs of 10 and 10.",
    (
        Case(
            "sampled-1m",
            "1,000,000 nodes of degree 20, 128 features",
            "gat_sampled",
            partial(generators.training, 1_000_000, GAT_SAMPLED, degree=20, features=128, labelled=0.8),
            ("ours", "dgl"),
        ),
        Case(
            "reddit-size",
            "DGI's Reddit recipe instead: 231,000 nodes, 11.6 million edges, 602 features",
            "dgi_reddit",
            partial(generators.training, 231_000, _dgi(512), degree=100, features=602, labelled=0.66),
            ("ours",),
        ),
    ),
)

SWEEP = Suite(
    "sweep",
    "One epoch on generated graphs. Unless a row says otherwise: GAT with Cora's recipe, 20,000 nodes of "
    "uniform degree 10, 64 dense features, 10% of the nodes for training and 10% for validation.",
    (
        _generated("tiny", "100 nodes", 100),
        _generated("medium", "100,000 nodes, power law", 100_000, degrees="power law"),
        _generated("huge", "1,000,000 nodes of degree 4, 32 features", 1_000_000, degree=4, features=32),
        _generated("sparse", "1,000 sparse features, 20 to a node", 20_000, features=1_000, words=20),
        _generated(
            "half-sparse", "5,000 nodes, 500 sparse features, 100 to a node", 5_000, features=500, words=100
        ),
        _generated("wide", "5,000 nodes, 4,096 dense features", 5_000, features=4_096),
        _generated("power-law", "Power law, degree 30", 20_000, degree=30, degrees="power law"),
        _generated("hub", "One hub joined to every node", 20_000, degrees="hub"),
        _generated("few-labels", "1% for training", 20_000, labelled=0.01),
        _generated("many-labels", "80% for training", 20_000, labelled=0.8),
        _generated("one-head", "1 head of 64 units", 20_000, Recipe((64,), (1, 1))),
        _generated("many-heads", "16 heads of 16 units", 20_000, Recipe((16,), (16, 1))),
        _generated(
            "small-graphs",
            "1,000 graphs of 30 nodes and degree 4, 32 a batch, 80% for training",
            30_000,
            replace(GAT, batch_size=32),
            "gat_batches",
            degree=4,
            labelled=0.8,
            graphs=1_000,
        ),
        _generated("dgi-tiny", "DGI 512 wide, 100 nodes", 100, _dgi(512), "dgi"),
        _generated(
            "dgi-sparse",
            "DGI 512 wide, 1,000 sparse features",
            20_000,
            _dgi(512),
            "dgi",
            features=1_000,
            words=20,
        ),
        _generated(
            "dgi-medium",
            "DGI 128 wide, 100,000 nodes, power law",
            100_000,
            _dgi(128),
            "dgi",
            degrees="power law",
        ),
    ),
)

SUITES = (PAPERS, LAYERS, SAMPLED, SWEEP)
