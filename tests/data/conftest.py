import os
from pathlib import Path

import pytest


@pytest.fixture
def write(tmp_path):
    """Write text exactly as given, and return its path."""

    def write_file(name, text):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write_file


@pytest.fixture
def published():
    """The path of a published file in the data folder. Skips the test where it is absent."""

    def find(name):
        folder = os.environ.get("GAT_DGI_DATA")
        if not folder or not Path(folder, name).exists():
            pytest.skip(f"needs {name} in the folder that GAT_DGI_DATA names")
        return Path(folder, name)

    return find
