import hashlib
import io
import json
import pickle
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pooch
import psutil
import pytest
import scipy.sparse as sp

from utils.data import datasets, downloads
from utils.data.datasets import load_dataset
from utils.errors import InputError
from utils.readers.planetoid import read_planetoid


def planetoid(name):
    """Five nodes. As in Citeseer, the test rows are out of order and leave a gap, at node 3."""
    parts = {
        "y": np.array([[1, 0]]),
        "allx": sp.csr_matrix([[1.0], [2.0]]),
        "ally": np.array([[1, 0], [0, 1]]),
        "tx": sp.csr_matrix([[5.0], [3.0]]),
        "ty": np.array([[0, 1], [1, 0]]),
        "graph": {0: [1, 1], 1: [0], 2: [3], 3: [2], 4: []},
    }
    files = {f"ind.{name}.{part}": pickle.dumps(content, protocol=4) for part, content in parts.items()}
    return files | {f"ind.{name}.test.index": b"4\n2\n"}


def graphsage_zip(extra="ppi/README"):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("ppi/ppi-G.json", json.dumps({"nodes": [{"id": 0}, {"id": 1}], "links": []}))
        archive.writestr("ppi/ppi-id_map.json", '{"0": 0, "1": 1}')
        archive.writestr(extra, "")
    return file.getvalue()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Stands in for both download sites, on loopback, with an empty cache and no data folder."""
    site = SimpleNamespace(
        files=planetoid("citeseer"), requests=[], broken_transfers=0, cache=tmp_path / "cache"
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests.append(self.path)
            body = site.files.get(self.path[1:], b"")
            self.send_response(200 if body else 404)
            missing_bytes = len(site.requests) <= site.broken_transfers
            self.send_header("Content-Length", str(len(body) + missing_bytes))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    checksums = [f"{hashlib.sha256(body).hexdigest()}  {name}\n" for name, body in site.files.items()]
    (tmp_path / "checksums").write_text("".join(checksums))
    monkeypatch.setattr(downloads, "CHECKSUM_FILE", tmp_path / "checksums")
    monkeypatch.setattr(downloads, "PAUSES_SECONDS", (0, 0))
    monkeypatch.setattr(pooch, "os_cache", lambda name: site.cache)
    monkeypatch.delenv("GAT_DGI_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        for url in ("PLANETOID_URL", "GRAPHSAGE_URL"):
            monkeypatch.setattr(downloads, url, f"http://127.0.0.1:{http.server_port}/")
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield site
        http.shutdown()


def test_planetoid_downloads_once_and_puts_test_rows_in_place(server):
    load_dataset("citeseer")
    graph = load_dataset("CiteSeer")
    assert len(server.requests) == 7
    assert graph.features.toarray().ravel().tolist() == [1, 2, 3, 0, 5]
    assert graph.labels.tolist() == [0, 1, 0, -1, 1]
    assert (graph.train_mask + 2 * graph.val_mask + 3 * graph.test_mask).tolist() == [1, 2, 3, 0, 3]
    assert graph.adjacency.data.tolist() == [1, 1, 1, 1]


def test_an_altered_download_is_refused(server):
    server.files["ind.citeseer.y"] += b"!"
    with pytest.raises(InputError, match="checksum is wrong"):
        load_dataset("citeseer")
    assert not list(server.cache.iterdir())


def test_a_broken_transfer_is_tried_again(server):
    server.broken_transfers = 2
    assert load_dataset("citeseer").num_nodes == 5
    assert server.requests[:4] == ["/ind.citeseer.y"] * 3 + ["/ind.citeseer.allx"]


def test_a_download_outlasts_a_lack_of_memory(server, monkeypatch):
    server.files["ppi.zip"] = graphsage_zip()
    monkeypatch.setattr(json, "loads", Mock(side_effect=MemoryError))
    with pytest.raises(InputError, match="ran out of memory"):
        load_dataset("ppi")
    assert (server.cache / "ppi.zip").read_bytes() == server.files["ppi.zip"]


def test_reddits_published_size_is_checked_before_the_download(server, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=3 * 10**9))
    with pytest.raises(InputError, match="Reading reddit needs about 4.1 GB"):
        load_dataset("reddit")
    assert not server.requests


def test_a_failed_download_says_which_files_go_where(server):
    with pytest.raises(InputError, match="fetch ppi.zip from http.*put them in .*cache.*--data-dir"):
        load_dataset("ppi")


def test_graphsage_download_is_checked_by_its_counts(server, monkeypatch):
    server.files["ppi.zip"] = graphsage_zip()
    with pytest.raises(InputError, match=r"\(2, 2, 0\) nodes, features and classes, not \(56944, 50, 121\)"):
        load_dataset("ppi")
    monkeypatch.setitem(datasets.GRAPHSAGE_COUNTS, "ppi", (2, 2, 0))
    assert load_dataset("ppi").num_nodes == load_dataset("ppi").num_nodes == 2
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("body", "broken_transfers", "message"),
    [
        (graphsage_zip(), 10, "Could not download"),
        (graphsage_zip()[:-30], 0, "not a zip file"),
        (graphsage_zip("../outside"), 0, "leads out of it"),
    ],
    ids=["cut off", "damaged", "path out"],
)
def test_a_bad_archive_leaves_nothing_in_the_cache(server, body, broken_transfers, message):
    server.files["ppi.zip"], server.broken_transfers = body, broken_transfers
    with pytest.raises(InputError, match=message):
        load_dataset("ppi")
    assert not list(server.cache.iterdir())


def test_a_pickle_outside_the_allow_list_is_not_run(write, tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for name, body in (planetoid("mine") | {"ind.mine.graph": pickle.dumps(Toucher())}).items():
        write(name, body)
    with pytest.raises(InputError, match="not allowed"):
        load_dataset("mine", tmp_path)
    assert not (tmp_path / "ran").exists()


def test_unknown_names_and_folders(tmp_path):
    with pytest.raises(InputError, match="no data set 'corra'. Choose cora"):
        load_dataset("corra", tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        load_dataset("cora", tmp_path / "absent")


def test_bundled_cora(tmp_path):
    cora = load_dataset("cora", tmp_path)
    assert (cora.features.shape, cora.features.nnz, cora.adjacency.nnz) == ((2708, 1433), 49_216, 10_556)
    assert np.bincount(cora.labels).tolist() == [351, 217, 418, 818, 426, 298, 180]
    assert "split: 140 training, 500 validation, 1,000 test nodes" in cora.summary()


def test_cora_loads_without_the_slow_imports(tmp_path):
    code = (
        "import sys; from utils.data.datasets import load_dataset; import utils.readers.graph_files; "
        "load_dataset('cora', sys.argv[1]); "
        "print({'pandas', 'networkx', 'pooch', 'tensorflow'} & {*sys.modules})"
    )
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], cwd=root).strip() == b"set()"


def test_bundled_cora_is_the_published_one(published, tmp_path):
    original = read_planetoid(published("ind.cora.graph").parent, "cora")
    assert original.fingerprint() == load_dataset("cora", tmp_path).fingerprint()


@pytest.mark.parametrize(
    ("name", "entries", "loops", "unlabelled"), [("citeseer", 9228, 124, 15), ("pubmed", 88_651, 3, 0)]
)
def test_published_citation_graphs(published, name, entries, loops, unlabelled):
    graph = load_dataset(name, published(f"ind.{name}.graph").parent)
    assert (graph.adjacency.nnz, graph.adjacency.diagonal().sum()) == (entries, loops)
    assert ((graph.labels < 0).sum(), graph.val_mask.sum(), graph.test_mask.sum()) == (unlabelled, 500, 1000)


def test_ppi_npz(published):
    ppi = load_dataset("ppi", published("ppi.npz").parent)
    masks = (ppi.train_mask, ppi.val_mask, ppi.test_mask)
    assert [mask.sum() for mask in masks] == [44_761, 6477, 5524]
    assert [len(np.unique(ppi.graph_ids[mask])) for mask in masks] == [20, 2, 2]
    assert ppi.notes == (
        "Left out the arrays entrez, tissues.",
        "182 nodes have no label and are in no split.",
    )
