"""The record that every reader returns and every job takes."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from utils.data.edges import checked_adjacency, edge_list
from utils.data.encoding import Encoding
from utils.data.features import Matrix, MatrixLike, are_id_features, checked_features, id_features, row_blocks
from utils.data.labels import checked_labels, has_label, label_notes
from utils.data.splits import NO_SPLIT, TRAIN, default_split, fold_splits, split_masks, splits_from_masks
from utils.errors import InputError, require_memory
from utils.files import TOO_LARGE

if TYPE_CHECKING:  # both are slow to import
    import networkx as nx

    from utils.data.columns.features import FeatureColumns

BYTES_PER_NODE = 64  # for its id, label, masks and row offsets while the graph is built


@dataclass(frozen=True, eq=False)
class Graph:
    """N nodes with their edges, features, labels and split.

    `adjacency[i, j] != 0` means that node i gathers from node j. If there are labels, a node without one is
    in no split.
    """

    adjacency: sp.csr_array  # [N, N] float32, sorted, no repeats; the values are edge weights
    features: Matrix  # [N, F], unscaled; may be memory-mapped
    labels: np.ndarray | None  # [N] classes or [N, L] zeros and ones; -1 where unknown
    train_mask: np.ndarray  # [N] bool
    val_mask: np.ndarray
    test_mask: np.ndarray
    ids: np.ndarray  # [N], as the user wrote them
    class_names: tuple[str, ...] = ()  # one for each class, or for each label column
    feature_names: tuple[str, ...] = ()  # empty where the source names none
    graph_ids: np.ndarray | None = None  # [N], 0 upwards, where this is a set of separate graphs
    name: str = "graph"
    notes: tuple[str, ...] = ()  # what the reader dropped or assumed
    dataset: str = ""  # the name that `load_dataset` found it by
    split_drawn: bool = False  # whether a seed made the split, because the source has none
    splits: np.ndarray | None = None  # [splits, N] where there are several; the masks are those of the first
    split_varies: bool = False  # whether `for_run` took its split from several
    directed: bool = False  # whether it was read so
    mirrored: bool = False  # whether reading it as undirected lost the direction of some edge
    columns: "FeatureColumns | None" = None  # the table's own, so that a model can encode them its way
    encoding: Encoding | None = None  # how those became `features`

    @classmethod
    def from_arrays(
        cls,
        adjacency: MatrixLike,
        features: MatrixLike | None = None,
        labels: ArrayLike | None = None,
        *,
        train_mask: ArrayLike | None = None,
        val_mask: ArrayLike | None = None,
        test_mask: ArrayLike | None = None,
        graph_ids: ArrayLike | None = None,
        directed: bool = False,
        seed: int = 0,
        ids: ArrayLike | None = None,
        class_names: Sequence[str] = (),
        feature_names: Sequence[str] = (),
        name: str = "graph",
        notes: Sequence[str] = (),
        columns: "FeatureColumns | None" = None,
    ) -> "Graph":
        """Check NumPy or SciPy arrays and build a graph of them. Every reader ends here.

        Without `features`, nodes get one-hot ids. `labels` are [N] class numbers (-1 for unknown), [N] class
        names, or [N, L] zeros and ones. Without masks, `seed` draws a stratified 60/20/20 split.
        """
        class_names, feature_names = tuple(map(str, class_names)), tuple(map(str, feature_names))
        matrix, mirrored, edge_notes = checked_adjacency(adjacency, directed)
        notes = [*notes, *edge_notes]
        ids = _checked_ids(ids, matrix.shape[0])
        graphs = None if graph_ids is None else _checked_graph_ids(graph_ids, matrix)

        masks = (train_mask, val_mask, test_mask)
        splits = splits_from_masks(masks, ids)
        split_drawn, classes = labels is not None and all(mask is None for mask in masks), None
        if labels is not None:
            classes, class_names = checked_labels(labels, len(ids), class_names)
            notes += label_notes(classes, class_names)
            if split_drawn:
                splits[0], split_note = default_split(classes, ids, graphs, seed)
                notes.append(split_note)
            splits[:, ~has_label(classes)] = NO_SPLIT

        encoding = None
        if columns and columns.chosen:
            features, encoding, column_notes = columns.encoded(columns.chosen, ids, splits[0] == TRAIN)
            feature_names, notes = encoding.feature_names, notes + column_notes
        elif features is None:
            features, feature_names = id_features(ids, feature_names)
            notes.append("There are no features, so nodes are known by their ids alone.")
        return cls(
            matrix,
            checked_features(features, ids, feature_names),
            classes,
            **split_masks(splits[0]),
            ids=ids,
            class_names=tuple(class_names),
            feature_names=tuple(feature_names),
            graph_ids=graphs,
            name=name,
            notes=tuple(notes),
            split_drawn=split_drawn,
            splits=splits if len(splits) > 1 else None,
            directed=directed,
            mirrored=mirrored,
            columns=columns,
            encoding=encoding,
        )

    @classmethod
    def from_edges(
        cls,
        edge_index: ArrayLike,
        features: MatrixLike | None = None,
        labels: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        num_nodes: int | None = None,
        **options: Any,
    ) -> "Graph":
        """Like `from_arrays`, with edges as PyG holds them: a row of sources above a row of targets."""
        edges = np.asarray(edge_index)
        whole = edges.dtype.kind in "iu" or (edges.dtype.kind == "f" and not (edges % 1).any())
        if edges.ndim != 2 or len(edges) != 2 or not whole:
            raise InputError(f"edge_index must be [2, edges] integers, not {edges.dtype} {edges.shape}.")
        if weights is not None and np.shape(weights) not in (edges.shape[1:], (edges.shape[1], 1)):
            raise InputError(f"The weights have shape {np.shape(weights)}; give one for each edge.")
        lowest, highest = int(edges.min(initial=0)), int(edges.max(initial=-1 if edges.size == 0 else 0))
        sizes = [np.shape(each)[0] for each in (features, labels, options.get("ids")) if each is not None]
        size = int(num_nodes or [*sizes, highest + 1][0])
        if lowest < 0 or highest >= size:
            raise InputError(f"An edge names node {lowest or highest}; the nodes are 0 to {size - 1}.")
        require_memory(BYTES_PER_NODE * size, f"A graph of {size:,} nodes", TOO_LARGE)
        sources, targets = edges.astype(np.int64, copy=False)
        adjacency = edge_list(sources, targets, size, None if weights is None else np.ravel(weights))
        return cls.from_arrays(adjacency, features, labels, **options)

    @classmethod
    def from_networkx(
        cls,
        graph: "nx.Graph",
        *,
        weight: str | None = None,
        directed: bool | None = None,
        name: str = "graph",
        **choices: Any,
    ) -> "Graph":
        """Read node attributes as the columns of a node table. By default `directed` follows `graph`.

        `choices` are `label`, `split`, `use`, `ignore`, `missing`, `feature_names` and `seed`, as for
        `read_tables`. A list or an array gives a column for each entry.
        """
        from utils.data.columns.attributes import networkx_parts  # imports pandas
        from utils.data.columns.roles import Choices

        directed = graph.is_directed() if directed is None else directed
        adjacency, parts = networkx_parts(graph, weight, Choices(**choices))
        return cls.from_arrays(adjacency, **parts, directed=directed, name=name)

    @property
    def num_nodes(self) -> int:
        return self.adjacency.shape[0]

    @property
    def multilabel(self) -> bool:
        return self.labels is not None and self.labels.ndim == 2

    @property
    def weighted(self) -> bool:
        return bool((self.adjacency.data != 1).any())

    def for_run(self, run: int) -> "Graph":
        """This graph with the one split that its `run`-th run takes. Runs cycle through the splits."""
        if self.splits is None:
            return self
        return replace(
            self, **split_masks(self.splits[run % len(self.splits)]), splits=None, split_varies=True
        )

    def in_folds(self, folds: int, seed: int) -> "Graph":
        """This graph with a split for each fold of a cross-validation, in place of its own."""
        if self.labels is None:
            raise InputError(f"{self.name} has no labels to cross-validate. Leave --folds out.")
        splits = fold_splits(self.labels, self.ids, self.graph_ids, folds, seed)
        return replace(self, **split_masks(splits[0]), splits=splits, split_drawn=True)

    def subgraph(self, nodes: np.ndarray) -> "Graph":
        """These nodes (a mask, or positions in the order wanted) and the edges among them."""
        return replace(
            self,
            adjacency=self.adjacency[nodes][:, nodes].sorted_indices(),
            features=self.features[nodes],
            labels=None if self.labels is None else self.labels[nodes],
            train_mask=self.train_mask[nodes],
            val_mask=self.val_mask[nodes],
            test_mask=self.test_mask[nodes],
            ids=self.ids[nodes],
            splits=None if self.splits is None else self.splits[:, nodes],
            graph_ids=None if self.graph_ids is None else np.unique_inverse(self.graph_ids[nodes])[1],
            columns=self.columns and self.columns.rows(nodes),
        )

    def with_features(self, names: tuple[str, ...], encoding: Encoding | None = None) -> "Graph":
        """The features of these names, in this order. Where either side has no names, they count by place."""
        if are_id_features(names):
            return replace(self, features=id_features(self.ids, names)[0], feature_names=names)
        if names and self.columns and not (encoding and encoding == self.encoding):
            encoding = encoding or Encoding.from_names(names, self.columns.frame.columns)
            features = checked_features(self.columns.encoded(encoding, self.ids)[0], self.ids, names)
            return replace(self, features=features, feature_names=names, encoding=encoding)
        if not names or names == self.feature_names or not self.feature_names:
            return self
        column_of = {name: column for column, name in enumerate(self.feature_names)}
        if missing := [name for name in names if name not in column_of]:
            raise InputError(f"{self.name} has no feature {missing[0]!r}, and the model needs it. Add it.")
        return replace(
            self, features=self.features[:, [column_of[name] for name in names]], feature_names=names
        )

    def fingerprint(self) -> str:
        """A hash of all that a model sees: edges, features, labels and split, but no ids or names."""
        masks = (self.train_mask, self.val_mask, self.test_mask) if self.splits is None else (self.splits,)
        digest = hashlib.sha256()
        for array in (self.adjacency, self.features, self.labels, self.graph_ids, *masks):
            digest.update(repr(None if array is None else tuple(map(int, array.shape))).encode())
            for block in _blocks_of_values(array):
                digest.update(np.ascontiguousarray(block, "<f8").data)
        return digest.hexdigest()[:16]

    def __repr__(self) -> str:
        return f"<Graph {replace(self, notes=()).summary()}>"

    def summary(self) -> str:
        """A few lines for the user to check what was read."""
        directed = self.directed and (self.adjacency != self.adjacency.T).nnz > 0
        loops = np.count_nonzero(self.adjacency.diagonal())
        edges = self.adjacency.nnz if directed else (self.adjacency.nnz + loops) // 2
        kind = ("weighted " if self.weighted else "") + ("directed" if directed else "undirected")
        graphs = "" if self.graph_ids is None else f"{self.graph_ids.max() + 1:,} graphs, "
        lines = [
            f"{self.name}: {graphs}{self.num_nodes:,} nodes, {edges:,} {kind} edges",
            f"features: {self.features.shape[1]:,}{_first_few(self.feature_names)}",
        ]
        if self.labels is not None:
            targets = "labels" if self.multilabel else "classes"
            train, val, test = self.train_mask.sum(), self.val_mask.sum(), self.test_mask.sum()
            lines.append(f"{targets}: {len(self.class_names):,}{_first_few(self.class_names)}")
            several = "" if self.splits is None else f" in the first of {len(self.splits)} splits"
            lines.append(f"split: {train:,} training, {val:,} validation, {test:,} test nodes{several}")
        return "\n  ".join(lines + [f"note: {_clipped(note, 800)}" for note in self.notes])


def _checked_ids(given: ArrayLike | None, num_nodes: int) -> np.ndarray:
    if given is None:
        return np.arange(num_nodes)
    ids = np.asarray(given)
    if ids.shape != (num_nodes,):
        raise InputError(f"The ids have shape {ids.shape}; give one for each of the {num_nodes:,} nodes.")
    if not _are_distinct(ids):
        id, count = Counter(ids.tolist()).most_common(1)[0]
        raise InputError(f"The node id '{id}' occurs {count} times. Give each node once.")
    return ids


def _are_distinct(ids: np.ndarray) -> bool:
    if ids.dtype == object:  # slow to sort
        return len(set(ids)) == len(ids)
    ordered = np.sort(ids)
    return bool((ordered[1:] != ordered[:-1]).all())


def _checked_graph_ids(given: ArrayLike, adjacency: sp.csr_array) -> np.ndarray:
    if np.shape(given) != adjacency.shape[:1]:
        raise InputError(f"graph_ids must name a graph for each of the {adjacency.shape[0]:,} nodes.")
    graph_ids = np.unique_inverse(given).inverse_indices
    crossing = graph_ids.repeat(np.diff(adjacency.indptr)) != graph_ids[adjacency.indices]
    if crossing.any():
        raise InputError("Some edges join nodes of different graphs. Drop them, or give no graph_ids.")
    return graph_ids


def _blocks_of_values(array: Matrix | None) -> Iterator[np.ndarray]:
    if isinstance(array, np.ndarray):
        table = array[:, np.newaxis] if array.ndim == 1 else array
        yield from (table[rows] for rows in row_blocks(table))
    elif array is not None:
        yield from (array.indptr, array.indices, array.data)


def _first_few(names: Sequence[str], limit: int = 7) -> str:
    shown = [*names[:limit], "..."] if len(names) > limit else names
    return f" ({', '.join(_clipped(name, 60) for name in shown)})" if names else ""


def _clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}...{text[-limit // 2 :]}"
