import os
from pathlib import Path

import pytest
from made_up import EDGES, NODES

from utils.readers.tables.read import read_tables


@pytest.fixture
def write(tmp_path):
    """Write text exactly as given, and return its path."""

    def write_file(name, text):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write_file


@pytest.fixture
def read_made_up(write):
    """Read the made-up graph from CSV files, with another data frame or text in place of a table."""

    def read(edges=EDGES, nodes=NODES, **options):
        files = (
            write(name, table if isinstance(table, str) else table.to_csv(index=False))
            for name, table in (("edges.csv", edges), ("nodes.csv", nodes))
            if table is not None
        )
        usual = {"directed": True} | ({} if nodes is None else {"label": "species"})
        return read_tables(*files, **usual | options)

    return read


@pytest.fixture
def published():
    """The path of a published file in the data folder. Skips the test where it is absent."""

    def find(name):
        folder = os.environ.get("GAT_DGI_DATA")
        if not folder or not Path(folder, name).exists():
            pytest.skip(f"needs {name} in the folder that GAT_DGI_DATA names")
        return Path(folder, name)

    return find
