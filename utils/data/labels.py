"""From the user's labels to class numbers and class names."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice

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
    if labels.ndim == 1 and (labels.dtype.kind not in "biuf" or (not names and _are_signs(labels))):
        return number_classes(labels)[:2]
    if labels.dtype.kind == "f":
        labels = np.where(np.isnan(labels), UNKNOWN, labels)
    return _checked_classes(labels, names) if labels.ndim == 1 else _checked_flags(labels, names)


def _are_signs(labels: np.ndarray) -> bool:
    """-1 and 1 by themselves are two classes, rather than one beside unknown."""
    return np.unique(labels[~np.isnan(labels)]).tolist() == [-1, 1]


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
    """Class numbers, the names in sorted order (numbers by value), and notes."""
    import pandas as pd

    codes, values = pd.factorize(labels)
    texts = list(map(plain, values))
    slips = _slips(texts, np.bincount(codes + 1, minlength=len(texts) + 1)[1:])
    texts = [slips.get(text, text) for text in texts]
    names = sorted(set(texts) - {""})
    words = {plain(word).casefold() for word in (_usual_missing(names) if missing is None else missing)}
    unknown = [name for name in names if name.casefold() in words]
    names = [name for name in names if name not in unknown]
    numbers = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce")
    if numbers.notna().all():
        names = [names[position] for position in numbers.argsort(kind="stable")]
    class_of_code = np.append(pd.Index(names, dtype=object).get_indexer(texts), UNKNOWN)  # code -1 is missing
    notes = [f"Took the label {slip!r} for {name!r}." for slip, name in islice(slips.items(), 10)]
    notes += [f"Took the label {name!r} for unknown. --missing changes that." for name in unknown]
    return class_of_code[codes].astype(np.int32), names, notes


def too_many_classes(labels: np.ndarray, names: Sequence[str]) -> str | None:
    """What is wrong, if the column holds captions or measurements."""
    count = np.count_nonzero(labels != UNKNOWN)
    found = f"it has {len(names):,} values on {count:,} nodes, so it holds no classes"
    return found if len(names) > max(10, count / 2) else None


def _slips(texts: list[str], counts: np.ndarray) -> dict[str, str]:
    """Rare spellings, such as `ART` among many `art`, with the usual one. `a` and `A` may be two classes."""
    usual = {_look(texts[place]): place for place in counts.argsort()}
    pairs = ((place, usual[_look(text)]) for place, text in enumerate(texts) if len(text) > 2)
    return {
        texts[rare]: texts[common]
        for rare, common in pairs
        if texts[rare] != texts[common] and 5 * counts[rare] < counts[common]
    }


def _look(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".\0")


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
        key = _look(name)
        if key in ("none", "-", "n.a"):
            yield f"The label {name!r} counts as a class. If it means unknown, name it with --missing."
        if first_spelling.setdefault(key, name) != name:
            yield f"The labels {first_spelling[key]!r} and {name!r} look alike, but count as two classes."
