import gzip
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from utils import errors
from utils.errors import InputError, TooLarge, memory_limit
from utils.readers.tables.read import read_tables


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/jobs/7", {"jobs/7/memory.max": "max", "jobs/memory.max": "5000"}),
        ("4:memory:/jobs", {"memory/jobs/memory.limit_in_bytes": "5000"}),
    ],
    ids=["version 2", "version 1"],
)
def test_the_containers_limit(tmp_path, write, monkeypatch, own, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        write(name, text + "\n")
    monkeypatch.setattr(errors, "OWN_CGROUPS", write("own", own + "\n"))
    monkeypatch.setattr(errors, "CGROUP_ROOT", tmp_path)
    assert memory_limit() == 5000


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_the_processes_limit():
    code = (
        "import resource; from utils.errors import memory_limit; "
        "resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29)); print(memory_limit())"
    )
    assert int(subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2])) == 2**29


def test_a_compressed_table_counts_with_its_unpacked_size(write, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=10**6))
    with pytest.raises(TooLarge, match="edges.csv.gz holds over"):
        read_tables(write("edges.csv.gz", gzip.compress(b"1,2\n" * 10**5)))


@pytest.mark.parametrize("column", ["id", "label", "note"])
def test_one_long_cell_does_not_widen_all_the_others(write, column):
    """As strings of one width, these cells would take 100 GB."""
    first = {"id": "first", "label": "a", "note": "x"} | {column: "long" * 300_000}
    rows = [",".join(first), ",".join(first.values()), *(f"n{row},a,x" for row in range(20_000))]
    graph = read_tables(write("edges.csv", "n1,n2\n"), write("nodes.csv", "\n".join(rows)))
    assert (graph.num_nodes, graph.ids[0]) == (20_001, first["id"])
    assert len(graph.summary()) < 2000


@pytest.mark.parametrize("row", [0, 100_000])
def test_a_byte_that_is_not_utf_8_is_named_wherever_it_is(write, row):
    with pytest.raises(InputError, match="edges.csv is not UTF-8 text"):
        read_tables(write("edges.csv", b"a,b\n" * row + b"caf\xe9,b\n"))
