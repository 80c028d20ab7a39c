"""One cell of a paper's table."""

from typing import Any, NamedTuple


class Cell(NamedTuple):
    row: str
    dataset: str
    recipe: Any
    runs: int  # as in the paper
    published: str
