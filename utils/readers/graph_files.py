"""A graph from one file or folder, in whichever layout it has."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from utils.data.graph import Graph
from utils.errors import InputError
from utils.files import reading
from utils.readers.graphsage import GRAPH_SUFFIX, graph_files, read_graphsage
from utils.readers.npz import read_npz

LAYOUTS = (
    "a LINQS .content or .cites file, an .npz, a .graphml, GraphSAGE's .zip, or a folder with one LINQS or "
    "GraphSAGE graph. For CSV or TSV tables, use --edges and --nodes"
)


def read_graph(
    path: str | Path,
    *,
    directed: bool = False,
    label: str | Sequence[str] = (),
    split: str | None = None,
    ignore: str | Sequence[str] = (),
    seed: int = 0,
    feature_names: Sequence[str] = (),
) -> Graph:
    """Read the LINQS pair, either npz layout, GraphSAGE's layout or GraphML.

    `label`, `split` and `ignore` name node attributes of GraphML. `feature_names` picks features by name.
    """
    path = _graph_file(Path(path))
    suffix = path.suffix.lower()
    if path.name.lower().endswith((".graphml", ".graphml.gz", ".graphml.bz2")):
        return Graph.from_networkx(
            _parse_graphml(path),
            label=label,
            split=split,
            ignore=ignore,
            directed=directed,
            feature_names=feature_names,
            seed=seed,
            name=path.stem,
        )

    if suffix in (".content", ".cites"):
        from utils.readers.linqs import read_linqs as read  # imports pandas
    elif suffix == ".npz":
        read = read_npz
    elif suffix == ".zip" or path.name.endswith(GRAPH_SUFFIX):
        read = read_graphsage
    else:
        raise InputError(f"Cannot tell the layout of {path} from its name. Give {LAYOUTS}.")
    if label or split or ignore:
        raise InputError(f"{path} has no named columns, so leave out --label, --split and --ignore.")
    return read(path, directed=directed, seed=seed).with_features(tuple(feature_names))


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


def _parse_graphml(path: Path) -> Any:
    import networkx as nx

    with reading(path, "a GraphML file"):
        try:
            return nx.read_graphml(path)
        except nx.NetworkXError as error:
            raise ValueError(error) from error
