"""Tables 2 and 3 of the GAT paper."""

from gat.recipes import RECIPES
from utils.runs.cell import Cell

TABLE = (
    Cell("GCN-64", "Cora", RECIPES["gcn-64"], 100, "81.4 ± 0.5"),
    Cell("GCN-64", "Citeseer", RECIPES["gcn-64"], 100, "70.9 ± 0.5"),
    Cell("GCN-64", "Pubmed", RECIPES["gcn-64"], 100, "79.0 ± 0.3"),
    Cell("GAT", "Cora", RECIPES["cora"], 100, "83.0 ± 0.7"),
    Cell("GAT", "Citeseer", RECIPES["citeseer"], 100, "72.5 ± 0.7"),
    Cell("GAT", "Pubmed", RECIPES["pubmed"], 100, "79.0 ± 0.3"),
    Cell("Const-GAT", "PPI", RECIPES["ppi"].changed(model="const"), 10, "0.934 ± 0.006"),
    Cell("GAT", "PPI", RECIPES["ppi"], 10, "0.973 ± 0.002"),
)
