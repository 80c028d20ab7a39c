"""Cytoscape's SIF: each line is a source, a kind of relation and any number of targets, or a lone node."""

from pathlib import Path

import pandas as pd

from utils.files import reading
from utils.readers.tables.contents import table_text


def read_sif(path: Path) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The edges, the nodes and notes. Names may hold spaces if the file has tabs."""
    with reading(path, "lines of a source, a relation and one target or more"):
        text = table_text(path).decode()
        separator = "\t" if "\t" in text else None
        lines = ([*filter(None, map(str.strip, line.split(separator)))] for line in text.splitlines())
        rows = [*filter(None, lines)]
        if short := [row for row in rows if len(row) == 2]:
            raise ValueError(f"the line {short[0]} has two entries")
        if len(lone := [row[0] for row in rows if len(row) == 1]) == len(rows):
            raise ValueError("no line has entries split by tabs or spaces")
    notes = [f"{len(lone):,} lines name a node alone, such as {lone[0]!r}."] if lone else []
    edges = pd.DataFrame([(row[0], end) for row in rows for end in row[2:]], columns=["source", "target"])
    return edges, pd.DataFrame({"id": sorted({*edges.target, *(row[0] for row in rows)})}), notes
