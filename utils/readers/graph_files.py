"""A graph from one file or folder, in whichever layout it has."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from utils.data.graph import Graph
from utils.errors import InputError
from utils.readers.graphsage import GRAPH_SUFFIX, graph_files, read_graphsage
from utils.readers.matrix_market import read_matrix_market
from utils.readers.npz import read_npz
from utils.readers.tables.contents import refuse_spreadsheet

LAYOUTS = (
    "an .npz, .graphml, .gml, .gexf, .mtx or .sif file, a LINQS .content or .cites file, GraphSAGE's .zip, "
    "or a folder with one LINQS or GraphSAGE graph. For tables, use --edges and --nodes"
)


def read_graph(
    path: str | Path,
    *,
    directed: bool | None = None,
    seed: int = 0,
    feature_names: Sequence[str] = (),
    **choices: Any,
) -> Graph:
    """Read a graph file. It is undirected unless `directed` or the file itself says otherwise.

    `choices` are `label`, `split`, `use`, `ignore`, `missing` and `weight`, as for `read_tables`. They name
    the attributes of GraphML, GML or GEXF. `feature_names` picks features by name.
    """
    path = _graph_file(Path(path))
    refuse_spreadsheet(path)
    suffix = Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix
    # The imports are here because pandas and networkx are slow to load.
    if suffix in (".graphml", ".gml", ".gexf"):
        from utils.readers.networks import read_network

        choices |= {"directed": directed, "seed": seed, "feature_names": feature_names, "name": path.stem}
        return Graph.from_networkx(read_network(path, suffix), **choices)
    read: Callable[..., Graph]
    if suffix in (".content", ".cites"):
        from utils.readers.linqs import read_linqs as read
    elif suffix == ".sif":
        from utils.readers.tables.read import read_tables as read
    elif suffix == ".zip" or path.name.endswith(GRAPH_SUFFIX):
        read = read_graphsage
    elif suffix in (".npz", ".mtx"):
        read = read_npz if suffix == ".npz" else read_matrix_market
    else:
        raise InputError(f"Cannot tell the layout of {path} from its name. Give {LAYOUTS}.")
    if given := [name for name, value in choices.items() if value]:
        raise InputError(f"{path} has no named columns, so leave out --{given[0]}.")
    return read(path, directed=bool(directed), seed=seed).with_features(tuple(feature_names))


def _graph_file(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the path.")
    if not path.is_dir():
        return path
    found = sorted([*path.glob("[!.]*.content"), *graph_files(path)])
    if len(found) > 1:
        raise InputError(f"{path} holds several graphs: {', '.join(file.name for file in found)}. Name one.")
    if not found:
        raise InputError(f"There is no graph in the folder {path}. Give {LAYOUTS}.")
    return found[0]
