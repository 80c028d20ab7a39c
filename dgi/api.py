"""What `import dgi` offers."""

from utils.nn import backend  # noqa: F401

# isort: split
from dgi.corruptions import FlipEdges, ShuffleRows
from dgi.encoders import ConcatEncoder, SkipEncoder
from dgi.inference import embed, export, load
from dgi.layers import AvgReadout, Discriminator
from dgi.models import DGI
from dgi.recipes import RECIPES, Recipe
from dgi.training import train
from utils import process
from utils.batches.datasets import unlabelled_dataset as graph_dataset
from utils.data.datasets import load_dataset
from utils.data.graph import Graph
from utils.errors import InputError
from utils.nn.gcn import GCN
from utils.nn.probe import LogReg
from utils.ops.adjacency import prepare_graph
from utils.readers.graph_files import read_graph
from utils.readers.tables.read import read_tables

__all__ = [
    "DGI", "GCN", "RECIPES", "AvgReadout", "ConcatEncoder", "Discriminator", "FlipEdges", "Graph",
    "InputError", "LogReg", "Recipe", "ShuffleRows", "SkipEncoder", "embed", "export", "graph_dataset",
    "load", "load_dataset", "prepare_graph", "process", "read_graph", "read_tables", "train",
]  # fmt: skip
