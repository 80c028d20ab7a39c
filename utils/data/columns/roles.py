"""The one place that decides what each column of a node table is: label, split, graph, feature or left out.

Each step takes its columns from `free`. What is left at the end may become features.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from utils.data.columns.cells import as_categories, is_numeric, numbers
from utils.data.columns.features import FeatureColumns, categories_of, kind_of
from utils.data.columns.leaks import drawing_columns, leak
from utils.data.columns.names import key, listed, matching, named_columns
from utils.data.encoding import Encoding
from utils.data.features import Matrix, are_id_features
from utils.data.labels import checked_labels, number_classes, too_many_classes
from utils.data.parts import Parts
from utils.data.spelling import MISSING
from utils.data.splits import NO_SPLIT, TEST, TRAIN, VAL, completed_split, split_masks, splits_from_masks
from utils.errors import InputError

Names = str | Sequence[str]

PARTS = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST}
PARTS |= dict.fromkeys(["val", "valid", "validation", "dev"], VAL)
SPLIT_WORDS = PARTS | {"0": TRAIN, "1": VAL, "2": TEST}
SPLIT_WORDS |= dict.fromkeys(["", "none", "-1", *map(str.lower, MISSING)], NO_SPLIT)
FLAG_WORDS = dict.fromkeys(["1", "true", "yes"], True) | dict.fromkeys(["0", "false", "no", ""], False)
_FLAG_NAME = re.compile(rf"(is|in|mask|split)?({'|'.join(PARTS)})(masks?|set|flag|split|nodes?)?\d*")


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user said about the columns. All else is guessed."""

    label: Names = ()
    split: str | None = None
    use: Names = ()
    ignore: Names = ()
    missing: Names | None = None
    feature_names: Sequence[str] = ()  # a trained model's; then nothing is guessed
    seed: int = 0


class NodeColumns:
    def __init__(
        self,
        frame: pd.DataFrame,
        ids: np.ndarray,
        choices: Choices,
        taken: Sequence[str] = (),
        as_written: Callable[[str], pd.Series] | None = None,
    ) -> None:
        """`taken` are the columns of ids. `as_written` gives a column in which `01` has not become 1."""
        self.frame, self.ids, self.choices = frame, ids, choices
        self.as_written = as_written or frame.__getitem__
        self.missing = [choices.missing] if isinstance(choices.missing, str) else choices.missing
        self.gap_words = (*MISSING, *map(str, self.missing or ()))
        self.label, self.split, self.use, ignored = (
            named_columns(frame, getattr(choices, flag), f"for --{flag}")
            for flag in ("label", "split", "use", "ignore")
        )
        if both := [name for name in self.use if name in (*self.label, *self.split, *ignored)]:
            raise InputError(f"--use names {both[0]!r}, which another flag names too. Give it one role.")
        named = {*taken, *self.label, *self.split, *self.use, *ignored}
        self.free = [] if choices.feature_names else [name for name in frame if name not in named]
        self.left_out = defaultdict[str, list[str]](list, {"--ignore names it": ignored} if ignored else {})
        self.notes: list[str] = []

    def parts(self, features: Matrix | None = None) -> Parts:
        parts: Parts = {
            "ids": self.ids,
            "seed": self.choices.seed,
            "feature_names": self.choices.feature_names,
        }
        parts |= self._labels() | self._split() | self._graphs()
        if features is None:
            chosen = self._encoding(parts.get("labels"))
            parts["columns"] = FeatureColumns(self.frame, self.gap_words, chosen)
        elif self.free or self.use:
            self.left_out["the features come from their file"] = self.free + self.use
        for reason, names in self.left_out.items():
            self.notes.append(f"Left out the column {listed([*map(repr, names)])}: {reason}.")
        return parts | {"features": features, "notes": self.notes}

    def _take(self, names: list[str], role: str) -> list[str]:
        if names:
            self.free = [name for name in self.free if name not in names]
            self.notes.append(f"Took the column {listed([*map(repr, names)])} for the {role}.")
        return names

    def _labels(self) -> Parts:
        if len(self.label) > 1:
            remedy = "Several label columns must each hold 0 or 1."
            flags = numbers(self.frame[self.label], remedy, self.gap_words, self.ids)
            labels, names = checked_labels(flags, len(self.ids), self.label)
            if labels.ndim == 1:
                self.notes.append("No node has two labels, so the label columns are one class a node.")
            return {"labels": labels, "class_names": names}
        for name in self.label or [*matching(self.free, "label"), *matching(self.free, "class")]:
            labels, names, notes = number_classes(self.as_written(name), self.missing)
            if reason := too_many_classes(labels, names):
                if self.label:
                    raise InputError(f"The column {name!r} is no label: {reason}. Name another with --label.")
                self.free.remove(name)
                self.left_out[reason].append(name)
            elif names:
                self._take([] if self.label else [name], "labels")
                self.notes += notes
                return {"labels": labels, "class_names": names}
            elif self.label:
                self.notes.append(f"The label column {name!r} is empty.")
        return {}

    def _split(self) -> Parts:
        flags, words = self._split_flags(), [name for name in self.free if self._holds_parts(name)]
        marks = {*flags, *words}
        if len({*flags.values()}) < len(flags):  # of several splits
            flags = {}
        named = matching(self.free, "split")
        column = self.split or self._take((named or ([] if flags else words))[:1], "split")
        self._take([] if column else [*flags], "split")
        if again := [name for name in self.free if name in marks]:
            self.free = [name for name in self.free if name not in again]
            self.left_out["it marks a split"] = again
        if column:
            cells = as_categories(self.frame[column[0]])
            if (split := cells.map(SPLIT_WORDS)).hasnans:
                row = split.isna().argmax()
                raise InputError(
                    f"The split column {column[0]!r} holds {cells[row]!r} in row {row + 1:,} (node "
                    f"{self.ids[row]}). Write train, val or test, or leave the cell empty."
                )
            return {**split_masks(split.to_numpy())}
        if not flags:
            return {}
        masks = {part: as_categories(self.frame[name]).map(FLAG_WORDS) for name, part in flags.items()}
        [split] = splits_from_masks([masks.get(part) for part in (TRAIN, VAL, TEST)], self.ids)
        self.notes += completed_split(split, {*masks}, self.ids, self.choices.seed)
        return {**split_masks(split)}

    def _split_flags(self) -> dict[str, int]:
        """Columns such as `is_train`. By itself, `test` or `is_valid` may well be a measurement."""
        names = {name: match for name in self.free if (match := _FLAG_NAME.fullmatch(key(name)))}
        flags = {}
        for name, match in names.items():
            if as_categories(self.frame[name]).isin(FLAG_WORDS).all():
                flags[name] = PARTS[match[2]]
            elif "mask" in match[0]:
                raise InputError(f"The column {name!r} must hold 0 or 1. Mend it, or use --ignore.")
        doubtful = matching(flags, r"((is)?valid|val|validation|dev|test|testing|training)\d*")
        return {} if len(doubtful) == len(flags) and len({*flags.values()}) == 1 else flags

    def _holds_parts(self, name: str) -> bool:
        if is_numeric(column := self.frame[name]) or len(values := column.drop_duplicates()) > 20:
            return False
        parts = as_categories(values).map(SPLIT_WORDS)
        return not parts.hasnans and {TRAIN, TEST} <= {PARTS.get(word) for word in as_categories(values)}

    def _graphs(self) -> Parts:
        for name in self._take(matching(self.free, "graphid")[:1], "graph of each node"):
            graphs = number_classes(self.as_written(name), missing=())[0]
            if graphs.min() < 0:
                node = self.ids[graphs.argmin()]
                raise InputError(f"The column {name!r} is empty for the node {node}. Name its graph.")
            return {"graph_ids": graphs}
        return {}

    def _encoding(self, labels: np.ndarray | None) -> Encoding | None:
        if names := self.choices.feature_names:
            return None if are_id_features(names) else Encoding.from_names(names, self.frame.columns)
        kinds = {name: kind_of(self.frame[name], self.gap_words) for name in self.use}
        drawing = drawing_columns([*self.free, *chain(*self.left_out.values())])
        for name in self.free:
            if self.use:
                reason: str | None = "--use does not name it"
            elif name in drawing:
                reason = "it is part of a drawing"
            elif (kind := kind_of(column := self.frame[name], self.gap_words)) in ("numbers", "categories"):
                reason = leak(column, self.ids, labels, self.gap_words)
            else:
                reason = f"it holds {kind}"
            if reason:
                self.left_out[reason].append(name)
            else:
                kinds[name] = kind
        numeric = tuple(name for name, kind in kinds.items() if kind in ("numbers", "nothing"))
        words = [name for name, kind in kinds.items() if kind not in ("numbers", "nothing")]
        return Encoding(numeric, {name: categories_of(self.frame[name]) for name in words}) if kinds else None
