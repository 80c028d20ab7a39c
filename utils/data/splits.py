"""Training, validation and test nodes, held as one number a node."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from utils.data.labels import has_label
from utils.data.parts import Masks
from utils.errors import InputError

NO_SPLIT, TRAIN, VAL, TEST = -1, 0, 1, 2
MASK_NAMES = ("train_mask", "val_mask", "test_mask")


def split_masks(split: np.ndarray) -> Masks:
    return {"train_mask": split == TRAIN, "val_mask": split == VAL, "test_mask": split == TEST}


def splits_from_masks(masks: Sequence[ArrayLike | None], ids: np.ndarray) -> np.ndarray:
    """[splits, N] from three masks that must not overlap. Each is [N], [splits, N], [N, splits] or None."""
    given = {part: _mask_rows(mask, part, len(ids)) for part, mask in enumerate(masks) if mask is not None}
    counts = {len(mask) for mask in given.values()} - {1}
    if len(counts) > 1:
        raise InputError(f"The masks hold different numbers of splits: {sorted(counts)}. Give equally many.")
    splits = np.full((max(counts, default=1), len(ids)), NO_SPLIT, np.int8)
    for part, mask in given.items():
        if len(shared := np.argwhere(mask & (splits != NO_SPLIT))):
            split, node = shared[0]
            raise InputError(
                f"The splits overlap: node {ids[node]} is in both {MASK_NAMES[splits[split, node]]} and "
                f"{MASK_NAMES[part]} ({len(shared):,} nodes in all). Put each node in one split at most."
            )
        splits[np.broadcast_to(mask, splits.shape)] = part
    return splits


def _mask_rows(mask: ArrayLike, part: int, num_nodes: int) -> np.ndarray:
    rows = np.atleast_2d(mask)
    rows = rows if rows.shape[-1] == num_nodes else rows.T
    if rows.shape[1:] != (num_nodes,) or not len(rows) or not np.isin(rows, (0, 1)).all():
        raise InputError(f"{MASK_NAMES[part]} must hold True or False for each of the {num_nodes:,} nodes.")
    return rows.astype(bool)


def _by_stratum(strata: np.ndarray, ids: np.ndarray, seed: int) -> np.ndarray:
    """A random order within each stratum. It follows the sorted ids, so the order of rows has no say."""
    sortable_ids = ids.astype(np.dtypes.StringDType()) if ids.dtype == object else ids
    shuffled = np.random.default_rng(seed).permutation(sortable_ids.argsort())
    narrow = np.min_scalar_type(-int(strata.max(initial=0)) - 1)  # which sorts in linear time
    return shuffled[strata.astype(narrow)[shuffled].argsort(kind="stable")]


def random_split(strata: np.ndarray, ids: np.ndarray, seed: int) -> np.ndarray:
    """Split each stratum 60/20/20."""
    sizes = np.unique_counts(strata).counts
    held_out = np.rint(0.2 * sizes).astype(int)
    part_sizes = np.column_stack([sizes - 2 * held_out, held_out, held_out])
    split = np.empty(len(strata), int)
    split[_by_stratum(strata, ids, seed)] = np.tile([TRAIN, VAL, TEST], len(sizes)).repeat(part_sizes.ravel())
    return split


def completed_split(split: np.ndarray, parts: set[int], ids: np.ndarray, seed: int) -> list[str]:
    """Add to `split` what flags for only these `parts` leave open, and return notes."""
    notes, rest = [], TEST if parts == {TRAIN} else TRAIN
    name = "test" if rest == TEST else "training"
    if rest not in parts:
        split[split == NO_SPLIT] = rest
        notes.append(f"Took the nodes without a split flag as {name} nodes.")
    if VAL not in parts:
        pool = np.flatnonzero(split == rest)
        split[pool[random_split(np.zeros(len(pool)), ids[pool], seed) == VAL]] = VAL
        notes.append(f"No flag marks validation nodes: drew a fifth of the {name} nodes with seed {seed}.")
    return notes


def default_split(
    labels: np.ndarray, ids: np.ndarray, graph_ids: np.ndarray | None, seed: int
) -> tuple[np.ndarray, str]:
    """A seeded split and its note: of whole graphs where there are enough, else of each class's nodes."""
    if graph_ids is not None and (num_graphs := graph_ids.max() + 1) >= 3:
        split = random_split(np.zeros(num_graphs), np.arange(num_graphs), seed)[graph_ids]
        return split, f"No split was given: drew 60/20/20 of the graphs with seed {seed}."
    split = random_split(labels if labels.ndim == 1 else labels[:, 0] < 0, ids, seed)
    return split, f"No split was given: drew 60/20/20 of the labelled nodes with seed {seed}."


def fold_splits(
    labels: np.ndarray, ids: np.ndarray, graph_ids: np.ndarray | None, folds: int, seed: int
) -> np.ndarray:
    """[folds, N]. Each labelled node, or graph of a set, is tested once. A fifth of the rest validates."""
    known = np.flatnonzero(has_label(labels))
    if graph_ids is not None and graph_ids.max() + 1 >= 3:
        ids, members = np.unique_inverse(graph_ids[known])
        strata = np.zeros(len(ids), int)
    else:
        ids, members = ids[known], np.arange(len(known))
        strata = labels[known] if labels.ndim == 1 else np.zeros(len(ids), int)
    if not 2 <= folds <= len(ids) or len(ids) - math.ceil(len(ids) / folds) < 2:
        raise InputError(
            f"--folds is {folds}, and there are {len(ids):,} labelled nodes or graphs. Each fold "
            "needs one to test on, and two others."
        )
    fold_of = _by_stratum(strata, ids, seed).argsort() % folds
    splits = np.full((folds, len(labels)), NO_SPLIT, np.int8)
    for fold, split in enumerate(splits):
        parts, rest = np.full(len(ids), TEST), fold_of != fold
        places = _by_stratum(strata[rest], ids[rest], seed + 1 + fold).argsort()
        parts[rest] = np.where(places % 5 == 1, VAL, TRAIN)
        split[known] = parts[members]
    return splits
