"""Data sets by name: from the data folder, from the package, or downloaded."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from utils.data.downloads import download_graphsage, download_planetoid
from utils.data.edges import edge_list
from utils.data.graph import Graph
from utils.data.splits import split_masks
from utils.errors import InputError, TooLarge, require_memory
from utils.files import TOO_LARGE, open_zip, reading
from utils.readers.graphsage import graph_files, needed_bytes, read_graphsage
from utils.readers.npz import read_npz
from utils.readers.planetoid import planetoid_files, read_planetoid

BUNDLED_CORA = Path(__file__).with_name("cora.npz")
GRAPHSAGE_COUNTS = {"ppi": (56_944, 50, 121), "reddit": (232_965, 602, 41)}  # nodes, features, classes
GRAPHSAGE_LINKS = {"ppi": 818_716, "reddit": 11_606_919}


def load_dataset(name: str, data_dir: str | Path | None = None) -> Graph:
    """Look for `name` in `data_dir` (by default $GAT_DGI_DATA), then in the package, then download it."""
    name = name.lower()
    folder = data_folder(data_dir)
    graph = _from_folder(folder, name) if folder else None
    if name == "cora":
        bundled = _bundled_cora()  # unlike the Planetoid files, it knows the paper ids and class names
        if graph is None or graph.fingerprint() == bundled.fingerprint():
            graph = bundled
    return replace(graph or _download(name, folder), name=name, dataset=name, mirrored=False)


def data_folder(data_dir: str | Path | None) -> Path | None:
    given = data_dir or os.environ.get("GAT_DGI_DATA")
    if given and not Path(given).expanduser().is_dir():
        raise InputError(f"The data folder {given} does not exist. Check --data-dir and GAT_DGI_DATA.")
    return Path(given).expanduser() if given else None


def _from_folder(folder: Path, name: str) -> Graph | None:
    entries = {path.name.lower(): path for path in folder.iterdir()}
    for file in planetoid_files(name):
        if file in entries:
            return read_planetoid(folder, entries[file].name[len("ind.") :][: len(name)])
    if path := entries.get(f"{name}.npz"):
        return read_npz(path)
    if path := entries.get(f"{name}.zip"):
        return read_graphsage(path)
    if (path := entries.get(name)) and graph_files(path):
        return read_graphsage(path)
    return None


def _bundled_cora() -> Graph:
    with np.load(BUNDLED_CORA) as cora:
        ids = cora["ids"].astype(np.int64)
        words = np.unpackbits(cora["words"], axis=1, count=cora["num_words"]).view(bool)
        return Graph.from_arrays(
            edge_list(cora["edges"][0], cora["edges"][1], len(ids)),
            sp.csr_array(words, dtype=np.float32),
            cora["labels"],
            **split_masks(cora["split"]),
            ids=ids,
            class_names=cora["class_names"],
            name="cora",
        )


def _download(name: str, folder: str | Path | None) -> Graph:
    if name in ("citeseer", "pubmed"):
        return read_planetoid(download_planetoid(planetoid_files(name)), name)
    if name in GRAPHSAGE_COUNTS:
        nodes, features, _ = GRAPHSAGE_COUNTS[name]
        require_memory(
            needed_bytes(GRAPHSAGE_LINKS[name], 8 * nodes * features), f"Reading {name}", TOO_LARGE
        )
        return _read_download(download_graphsage(f"{name}.zip"), GRAPHSAGE_COUNTS[name])
    raise InputError(
        f"There is no data set {name!r}. Choose cora, citeseer, pubmed, ppi or reddit, or put ind.{name}.*, "
        f"{name}.npz, {name}.zip or {name}/ in {folder or 'a folder given by --data-dir or GAT_DGI_DATA'}."
    )


def _read_download(archive: Path, expected: tuple[int, int, int]) -> Graph:
    """The counts stand in for a checksum. Only a damaged archive leaves the cache."""
    remedy = f"put a sound {archive.name} in a folder given by --data-dir or GAT_DGI_DATA."
    try:
        graph = read_graphsage(archive)
    except InputError as error:
        if isinstance(error, TooLarge) or _is_sound(archive):
            raise
        archive.unlink()
        raise InputError(f"{error} The download was deleted. Try again, or {remedy}") from error
    if (counts := (*graph.features.shape, len(graph.class_names))) != expected:
        raise InputError(
            f"{archive} has {counts} nodes, features and classes, not {expected}. Delete it, or {remedy}"
        )
    return graph


def _is_sound(archive: Path) -> bool:
    try:
        with reading(archive, "a zip"), open_zip(archive) as opened:
            return opened.testzip() is None
    except InputError:
        return False
