"""A node table's columns as features: what each holds, and its encoding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from utils.data.columns.cells import as_categories, as_text, is_numeric, numbers
from utils.data.columns.names import listed, named_columns
from utils.data.encoding import OTHER, Encoding
from utils.errors import InputError, require_memory

MOST_CATEGORIES = 100
LONGEST_CATEGORY = 60  # characters, on average
_SAMPLE_CELLS = 2000
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = rf"(?:\d+(?:[-/.]\d\d?[-/.]|[- ]{_MONTH}[- ])|{_MONTH} \d\d?, )\d{{1,4}}(?:[ t].*)?|\d\d?:\d\d.*"
# `12%` and `3 kg` are faulty numbers, to be reported, and not words. `(20, 30]` is a word.
_LIKE_NUMBER = r"true|false|[+-]?inf|[^\w\[]{0,3}\d[\d.,'’\s]*(?:e[+-]?\d+|[^\w\]]{0,2}|\s[a-z]{1,3})"

Kind = Literal["numbers", "categories", "dates", "free text or names", "one value", "nothing"]


def kind_of(column: pd.Series, missing: Sequence[str]) -> Kind:
    if is_numeric(column):
        return "nothing" if pd.isna(column.array[0]) and column.isna().all() else "numbers"
    cells = column.dropna()
    sample = as_text(cells.iloc[:: 1 + len(cells) // _SAMPLE_CELLS]).str.lower()
    sample = sample[~sample.isin(["", *map(str.lower, missing)])]
    if sample.empty:
        return "nothing"
    if column.dtype.kind in "mM" or sample.str.fullmatch(_DATE).mean() > 0.5:
        return "dates"
    like_number = sample.str.fullmatch(_LIKE_NUMBER) & (column.dtype != "category")
    if like_number.mean() >= 0.5 or sample[like_number].nunique() > max(5, sample[~like_number].nunique()):
        return "numbers"
    counts = cells.value_counts()
    few = 2 * np.count_nonzero(counts) <= len(cells) <= 2 * counts.iloc[:MOST_CATEGORIES].sum()
    if not few or sample.str.len().mean() > LONGEST_CATEGORY:
        return "free text or names"
    return "one value" if counts.iloc[0] == len(column) else "categories"


def categories_of(column: pd.Series) -> tuple[str, ...]:
    """The values that are common enough to learn from, in sorted order. The rare ones share `OTHER`."""
    counts = as_categories(column).value_counts().sort_index()
    common = counts[counts >= min(np.clip(len(column) // 100, 2, 5), counts.max())].nlargest(MOST_CATEGORIES)
    return (*sorted(common.index), *[OTHER] * (len(common) < len(counts)))


@dataclass(frozen=True, eq=False)
class FeatureColumns:
    frame: pd.DataFrame  # all columns, since a model may want one that this table's reader left out
    missing: tuple[str, ...]  # the words for a missing number
    chosen: Encoding | None

    def rows(self, nodes: np.ndarray) -> Self:
        return replace(self, frame=self.frame.iloc[nodes])

    def encoded(
        self, encoding: Encoding, ids: np.ndarray, train_mask: np.ndarray | None = None
    ) -> tuple[np.ndarray, Encoding, list[str]]:
        """The features, their encoding and notes. With `train_mask`, the fill is fitted on those nodes."""
        wanted, count = [*encoding.numbers, *encoding.categories], len(encoding.numbers)
        names = named_columns(self.frame, wanted, "among the features, and the model needs it")
        width = len(encoding.feature_names)
        require_memory(24.0 * len(ids) * width, f"A table of {width:,} features", "Name fewer with --use.")
        remedy = "Put a finite number there, name the word with --missing, or leave it out with --ignore."
        values = numbers(self.frame[names[:count]], remedy, self.missing, ids)
        has_gap = np.isnan(values).any(axis=0)
        gaps = tuple(name for name, gap in zip(encoding.numbers, has_gap, strict=True) if gap)
        if train_mask is not None:
            fill = pd.DataFrame(values[train_mask] if train_mask.any() else values).mean().fillna(0)
            marked = gaps if encoding.gaps is None else encoding.gaps
            encoding = replace(encoding, fill=tuple(fill.tolist()), gaps=marked)
        elif gaps and not encoding.fill:
            raise InputError(f"The model has no value for the gaps in {listed(gaps)}. Fill them in.")
        notes = [f"Filled the gaps in {listed(gaps)} with the training nodes' mean."] if gaps else []
        places = []
        for name, categories in zip(names[count:], encoding.categories.values(), strict=True):
            places.append(pd.Index(categories, dtype=object).get_indexer(as_categories(self.frame[name])))
            others = np.count_nonzero(places[-1] < 0)
            rare = f"; {others:,} nodes have a rare or unseen one" if others else ""
            notes.append(f"Encoded {name!r} as {len(categories):,} categories{rare}.")
        return encoding.formula(values, places) if width > count or gaps else values, encoding, notes
