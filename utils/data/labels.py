"""From the user's labels to class numbers and class names."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from utils.data.spelling import MISSING, plain
from utils.errors import InputError

UNKNOWN = -1


def checked_labels(
    given: ArrayLike, num_nodes: int, names: Sequence[str]
) -> tuple[np.ndarray, Sequence[str]]:
    """`given` as `Graph.labels`, and the class names. Given `names`, numbers are positions among them."""
    labels = np.asarray(given)
    if labels.ndim not in (1, 2) or len(labels) != num_nodes or labels.size == 0:
        raise InputError(
            f"The labels have shape {labels.shape}; give one row for each of {num_nodes:,} nodes."
        )
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim == 1 and labels.dtype.kind not in "biuf":
        return number_classes(labels)[:2]
    if labels.dtype.kind == "f":
        labels = np.where(np.isnan(labels), UNKNOWN, labels)
    return _checked_classes(labels, names) if labels.ndim == 1 else _checked_flags(labels, names)


def _checked_classes(labels: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, Sequence[str]]:
    values = np.unique(labels).astype(float)
    bad = (values != values.round()) | (values < UNKNOWN) | (values >= (len(names) or np.inf))
    if bad.any():
        raise InputError(f"The label {values[bad][0]:g} is no class. Number classes from 0; -1 is unknown.")
    labels = labels.astype(np.int64)
    if not names:
        classes = np.unique(labels[labels != UNKNOWN])
        names = classes.astype(str).tolist()
        labels = np.where(labels == UNKNOWN, UNKNOWN, classes.searchsorted(labels))
    return labels.astype(np.int32), names


def _checked_flags(labels: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, Sequence[str]]:
    bad = (labels != 0) & (labels != 1) & (labels != UNKNOWN)
    if bad.any():
        raise InputError(f"Several label columns must hold 0 or 1 (-1 for unknown), not {labels[bad][0]}.")
    if names and len(names) != labels.shape[1]:
        raise InputError(f"There are {len(names)} class names for {labels.shape[1]} label columns.")
    labels = labels.astype(np.int8)
    labels[(labels == UNKNOWN).any(axis=1)] = UNKNOWN
    names, ones = names or [str(column) for column in range(labels.shape[1])], (labels == 1).sum(axis=1)
    if ones.max() == 1:  # one-hot classes
        return np.where(ones == 1, labels.argmax(axis=1), UNKNOWN).astype(np.int32), names
    return labels, names


def number_classes(
    labels: ArrayLike, missing: Sequence[str] | None = None
) -> tuple[np.ndarray, list[str], list[str]]:
    """Class numbers, the names in sorted order (numbers by value), and the words that stood for unknown."""
    import pandas as pd

    codes, values = pd.factorize(labels)
    texts = list(map(plain, values))
    names = sorted(set(texts) - {""})
    words = {plain(word).casefold() for word in (_usual_missing(names) if missing is None else missing)}
    unknown = [name for name in names if name.casefold() in words]
    names = [name for name in names if name not in unknown]
    numbers = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce")
    if numbers.notna().all():
        names = [names[position] for position in numbers.argsort(kind="stable")]
    class_of_code = np.append(pd.Index(names, dtype=object).get_indexer(texts), UNKNOWN)  # code -1 is missing
    return class_of_code[codes].astype(np.int32), names, unknown


def _usual_missing(names: list[str]) -> list[str]:
    words = [word.casefold() for word in MISSING]
    classes = [name for name in names if name.casefold() not in (*words, "-1")]
    if "0" in classes and all(map(str.isdigit, classes)):
        words.append("-1")
    if all(map(str.isupper, classes)) and any(re.fullmatch("(?!NO|OK)[A-Z]{2}", name) for name in classes):
        words.remove("na")  # North America, or Namibia
    return words


def has_label(labels: np.ndarray) -> np.ndarray:
    return (labels if labels.ndim == 1 else labels[:, 0]) != UNKNOWN


def label_notes(labels: np.ndarray, names: Sequence[str]) -> list[str]:
    """What a user should know about these labels before trusting a score."""
    known = has_label(labels)
    notes = []
    if not known.all():
        notes.append(f"{np.count_nonzero(~known):,} nodes have no label and are in no split.")
    if labels.ndim == 1:
        sizes = np.bincount(labels[known])
        if np.count_nonzero(sizes) == 1:
            notes.append(
                f"Every label is {names[int(sizes.argmax())]!r}; classifying needs two classes or more."
            )
        elif len(lone := np.flatnonzero(sizes == 1)):
            notes.append(f"Classes with a single node: {len(lone):,}, such as {names[lone[0]]!r}.")
        notes += _doubtful_classes(names)
    return notes


def _doubtful_classes(names: Sequence[str]) -> Iterator[str]:
    first_spelling: dict[str, str] = {}
    for name in names:
        key = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if key in ("none", "-", "n.a"):
            yield f"The label {name!r} counts as a class. If it means unknown, name it with --missing."
        if first_spelling.setdefault(key, name) != name:
            yield f"The labels {first_spelling[key]!r} and {name!r} look alike, but count as two classes."
