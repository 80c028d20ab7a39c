"""Which columns of a node table are the labels, the split, the graphs and the features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from utils.data.columns.cells import as_text, find_column, holds_only_words, named_columns, numbers
from utils.data.features import Matrix, are_id_features
from utils.data.labels import number_classes
from utils.data.splits import MASK_NAMES, NO_SPLIT, TEST, TRAIN, VAL, split_masks
from utils.errors import InputError

LABEL_NAMES = ("label", "class")
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "0", "0.0"], TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "dev", "1", "1.0"], VAL),
    **dict.fromkeys(["test", "testing", "2", "2.0"], TEST),
    **dict.fromkeys(["", "none", "-1", "-1.0"], NO_SPLIT),
}


class NodeColumns:
    """The role of each column. Those with the usual names of the other roles are never features."""

    def __init__(
        self,
        names: Sequence[str],
        label: str | Sequence[str],
        split: str | None,
        ignore: str | Sequence[str],
        feature_names: Sequence[str],
    ) -> None:
        self.notes: list[str] = []
        self.feature_names = feature_names
        self.labels = named_columns(names, _as_list(label), "for --label")
        self.splits = named_columns(names, _as_list(split or ()), "for --split")
        taken = {*self.labels, *self.splits, *named_columns(names, _as_list(ignore), "for --ignore")}
        self.others = [name for name in names if name not in taken]
        self.masks: dict[str, str] = {}
        self.graphs: list[str] = []
        if not feature_names:
            self.labels = self.labels or self._take(LABEL_NAMES, "labels")
            self.splits = self.splits or self._take(["split"], "split")
            self.masks = {mask: name for mask in MASK_NAMES for name in self._take([mask], "split")}
            self.graphs = self._take(["graph id"], "graph of each node")

    def _take(self, usual_names: Sequence[str], role: str) -> list[str]:
        name = find_column(self.others, usual_names)
        if name is None:
            return []
        self.others.remove(name)
        self.notes.append(f"Took the column {name!r} for the {role}, not as a feature.")
        return [name]

    @property
    def text_columns(self) -> list[str]:
        return self.splits + self.graphs + (self.labels if len(self.labels) == 1 else [])

    def parts(self, frame: pd.DataFrame, ids: np.ndarray, features: Matrix | None = None) -> dict[str, Any]:
        """The arguments of `Graph.from_arrays` that describe the nodes."""
        parts = {"ids": ids, "features": features, "feature_names": self.feature_names}
        if features is None and not are_id_features(self.feature_names):
            parts |= self._features(frame, ids)
        elif features is not None and self.others:
            self.notes.append(f"The features come from their file, not from columns like {self.others[0]!r}.")
        if self.labels:
            parts |= self._labels(frame, ids)
        if self.graphs:
            parts["graph_ids"] = _graph_ids(frame[self.graphs[0]], ids)
        if self.splits:
            parts |= split_masks(_split(frame[self.splits[0]], ids))
        else:
            flags = numbers(frame[list(self.masks.values())], ids, "Put 0 or 1 there.")
            parts |= dict(zip(self.masks, flags.T, strict=True))
        return parts | {"notes": self.notes}

    def _features(self, frame: pd.DataFrame, ids: np.ndarray) -> dict[str, Any]:
        if self.feature_names:
            names = named_columns(
                self.others, self.feature_names, "among the features, and the model needs it"
            )
        else:
            words = [name for name in self.others if holds_only_words(frame[name])]
            self.notes += [f"Left out the column {name!r}: it holds text, not numbers." for name in words]
            names = [name for name in self.others if name not in words]
        if not names:
            return {}
        remedy = "Put a finite number there, or leave the column out with --ignore."
        return {"features": numbers(frame[names], ids, remedy), "feature_names": self.feature_names or names}

    def _labels(self, frame: pd.DataFrame, ids: np.ndarray) -> dict[str, Any]:
        if len(self.labels) > 1:
            remedy = "Several label columns must each hold 0 or 1."
            flags = numbers(frame[self.labels], ids, remedy, allow_empty=True)
            return {"labels": flags, "class_names": self.labels}
        labels, names = number_classes(frame[self.labels[0]])
        if not names:
            self.notes.append(f"The label column {self.labels[0]!r} is empty.")
            return {}
        return {"labels": labels, "class_names": names}


def _as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _graph_ids(column: pd.Series, ids: np.ndarray) -> np.ndarray:
    graphs, _ = number_classes(column)
    if graphs.min() < 0:
        raise InputError(
            f"The column {column.name!r} is empty for the node {ids[graphs.argmin()]}. Name its graph."
        )
    return graphs


def _split(column: pd.Series, ids: np.ndarray) -> np.ndarray:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    words = [word.lower() for word in as_text(np.asarray(values, object))]
    for code, word in enumerate(words):
        if word not in SPLIT_WORDS:
            row = (codes == code).argmax()
            raise InputError(
                f"The split column {column.name!r} holds {word!r} in row {row + 1:,} (node {ids[row]}). "
                "Write train, val or test, or leave the cell empty."
            )
    return np.array([SPLIT_WORDS[word] for word in words])[codes]
