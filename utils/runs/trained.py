"""A trained model with what it needs to treat a new graph as it treated its own."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Generic, Self, TypedDict, TypeVar

import keras
import numpy as np

from utils.batches.loader import Loader
from utils.data.encoding import Encoding
from utils.data.features import are_id_features
from utils.data.graph import Graph
from utils.data.scaling import Scaling
from utils.errors import InputError
from utils.files import read_json, reading, replacing, write_json
from utils.runs.recipe import BaseRecipe

FORMAT_VERSION = 2

Recipe = TypeVar("Recipe", bound=BaseRecipe)


class Reading(TypedDict, total=False):
    """How the training graph was read."""

    directed: bool
    run: int  # the model's place among the runs, and so among several splits
    seed: int  # which draws what a file's split leaves open
    folds: bool  # whether folds took the place of the graph's own split
    features_file: bool
    graph_file: bool
    id: str | None  # these five are flags
    source: str | None
    target: str | None
    weight: str | None
    missing: list[str] | None


@dataclass(frozen=True)
class Trained(Generic[Recipe]):
    kind: str  # "gat" or "dgi"
    model: keras.Model
    recipe: Recipe
    scaling: Scaling
    num_features: int
    feature_names: tuple[str, ...]
    class_names: tuple[str, ...]
    multilabel: bool
    reading: Reading
    encoding: Encoding | None = None  # how a table's columns became the features

    @classmethod
    def of(
        cls,
        kind: str,
        model: keras.Model,
        recipe: Recipe,
        scaling: Scaling,
        graph: Graph,
        reading: Reading,
    ) -> Self:
        shape = (graph.features.shape[1], graph.feature_names, graph.class_names, graph.multilabel)
        return cls(
            kind, model, recipe, scaling, *shape, reading | {"directed": graph.directed}, graph.encoding
        )

    def __repr__(self) -> str:
        targets = f", {len(self.class_names):,} {'labels' if self.multilabel else 'classes'}"
        return (
            f"<Trained {self.kind}: {self.model.count_params():,} weights, {self.num_features:,} features"
            f"{targets * (self.kind == 'gat')}, {'' if self.reading['directed'] else 'un'}directed edges>"
        )

    def loader(self, graph: Graph) -> Loader:
        """Batches of `graph`, with its features and the direction of its edges as in training."""
        if self.reading["directed"] and graph.mirrored:
            raise InputError("The model was trained on directed edges. Read this graph with directed=True.")
        if graph.directed and not self.reading["directed"]:
            graph = replace(graph, adjacency=graph.adjacency.maximum(graph.adjacency.T), directed=False)
        graph = graph.with_features(self.feature_names, self.encoding)
        if are_id_features(self.feature_names) and not graph.features.sum():
            raise InputError(
                "The model was trained without features, so it knows nodes by their ids, and none of these "
                "is among them. Train it with features, or on a graph that has these nodes."
            )
        if graph.features.shape[1] != self.num_features:
            raise InputError(
                f"The model was trained on {self.num_features:,} features, and this graph has "
                f"{graph.features.shape[1]:,}. Give it the same features."
            )
        return Loader(graph, self.scaling, self.recipe.depth)

    def save(self, folder: Path) -> None:
        with replacing(folder / "model.keras") as draft:
            self.model.save(draft)
        stored = {name: value for name, value in vars(self).items() if name != "model"}
        stored |= {"recipe": asdict(self.recipe), "scaling": self.scaling.to_json()}
        stored["encoding"] = self.encoding and asdict(self.encoding)
        write_json(folder / "model.json", {"format_version": FORMAT_VERSION} | stored)

    @classmethod
    def load(
        cls, folder: Path, kind: str, recipe_class: type[Recipe], build: Callable[..., keras.Model]
    ) -> Self:
        """Build the model from its recipe and read only weights, so that no file can name code to run."""
        if not (folder / "model.json").is_file():
            raise InputError(f"{folder} is not a finished run folder. Name the --out of `{kind} train`.")
        with reading(folder / "model.json", f"the model.json that `{kind} train` wrote"):
            stored = _migrated(read_json(folder / "model.json"), folder)
            if stored["kind"] != kind:
                raise InputError(f"{folder} holds a {stored['kind']} model. Open it with `{stored['kind']}`.")
            stored |= {name: tuple(stored[name]) for name in ("feature_names", "class_names")}
            stored |= {
                "recipe": recipe_class(**stored["recipe"]),
                "scaling": Scaling.from_json(stored["scaling"]),
                "encoding": stored["encoding"] and Encoding.from_json(stored["encoding"]),
            }
            model = build(stored["recipe"], stored["num_features"], len(stored["class_names"]))
        with reading(folder / "model.keras", f"the model.keras that `{kind} train` wrote"):
            model.load_weights(folder / "model.keras")
        return cls(model=model, **stored)


def finite(outputs: np.ndarray, graph: Graph) -> np.ndarray:
    """A model's outputs for all nodes, unless some are no numbers."""
    if len(bad := np.flatnonzero(~np.isfinite(outputs).all(axis=1))):
        raise InputError(
            f"The outputs for {len(bad):,} nodes, such as {graph.ids[bad[0]]}, are not finite. Look for a "
            "feature or an edge weight, there or at a neighbour, that is far larger than those in training."
        )
    return outputs


def _migrated(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The contents of a model.json in today's format."""
    version = stored.pop("format_version")
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a newer gat-dgi. Upgrade to open it.")
    if version < 2:
        stored["scaling"]["weight_unit"] = 1.0  # edge weights counted as given
        stored["encoding"] = None  # each feature was a column of numbers without gaps
    return stored
