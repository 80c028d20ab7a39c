"""Table 2 of the DGI paper."""

from typing import Any

from dgi.recipes import RECIPES
from utils.runs.cell import Cell

ROWS: dict[str, dict[str, Any]] = {
    "Raw": {"encoder": "raw"},
    "Random-Init": {"epochs": 0},
    "DGI": {},
}
PUBLISHED = {
    "Cora": ("47.9 ± 0.4", "69.3 ± 1.4", "82.3 ± 0.6"),
    "Citeseer": ("49.3 ± 0.2", "61.9 ± 1.6", "71.8 ± 0.7"),
    "Pubmed": ("69.1 ± 0.3", "69.6 ± 1.9", "76.8 ± 0.6"),
    "PPI": ("0.422", "0.626 ± 0.002", "0.638 ± 0.002"),
    "Reddit": ("0.585", "0.933 ± 0.001", "0.940 ± 0.001"),
}

TABLE = tuple(
    Cell(row, dataset, RECIPES[dataset.lower()].changed(**changes), 50, figure)
    for dataset, figures in PUBLISHED.items()
    for (row, changes), figure in zip(ROWS.items(), figures, strict=True)
)
