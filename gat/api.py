"""What `import gat` offers."""

from utils.nn import backend  # noqa: F401

# isort: split
from gat.inference import attention, export, load, predict
from gat.models import GAT, ConstGAT, GCNClassifier, SpGAT
from gat.modern import ModernGAT
from gat.recipes import RECIPES, Recipe
from gat.training import train
from utils import layers, process
from utils.batches.datasets import labelled_dataset as graph_dataset
from utils.data.datasets import load_dataset
from utils.data.graph import Graph
from utils.errors import InputError
from utils.layers import GraphAttention
from utils.nn.gcn import GCN
from utils.nn.metrics import (
    masked_accuracy,
    masked_sigmoid_cross_entropy,
    masked_softmax_cross_entropy,
    micro_f1,
)
from utils.ops.adjacency import prepare_graph
from utils.readers.graph_files import read_graph
from utils.readers.tables.read import read_tables
from utils.segment import recenter, scatter_log_softmax, scatter_softmax, segment_softmax

__all__ = [
    "GAT", "GCN", "RECIPES", "ConstGAT", "GCNClassifier", "Graph", "GraphAttention", "InputError",
    "ModernGAT", "Recipe", "SpGAT", "attention", "export", "graph_dataset", "layers", "load", "load_dataset",
    "masked_accuracy", "masked_sigmoid_cross_entropy", "masked_softmax_cross_entropy", "micro_f1", "predict",
    "prepare_graph", "process", "read_graph", "read_tables", "recenter", "scatter_log_softmax",
    "scatter_softmax", "segment_softmax", "train",
]  # fmt: skip
