"""Columns that measure nothing about a node, and may give its label away."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from utils.data.columns.cells import FEWEST_ROWS, as_categories, is_counter, is_numeric
from utils.data.columns.names import COUNTER_NAMES, UNNAMED, key
from utils.data.spelling import plain

_ID_NAME = re.compile(
    r".*(?<!pa)(?<!ac)(?<!lip)(?<!liqu)(?<!flu)(?<!sol)(?<!^b)ids?|id(str|num.*|\d+)|node|row(name)?s?|level\d"
    r"|.*(idx|key|identifier|number|(?<!of)code|#)|(node|row|record|serial|orig.*|old|new)?(index|num)|\.+\d"
)
_ID_WORD = re.compile(r"^(?i:id)[\W_]|((^|[\W_])(?i:n[or])|[a-z]N[or])\.?$")  # id_user, Part No., PartNo
_BY_NAME = {
    UNNAMED: "it has no name, like a row counter",
    "labels?": "another column is the label",
    "split": "another column is the split",
    "ignore": "the header says to ignore it",
    "viz|(label)?graphics": "it is part of a drawing",
    "(first|last|sur|given|family|full)name": "it holds names",
}
_ANY_BY_NAME = re.compile("|".join(_BY_NAME))
_LIKE_LABEL = "topic|subject|target|outcome|(class|label)name"
_SIGNS_OF_DRAWING = ({"r", "g", "b"}, {"x", "y"}, {"size"}, {"label"}, {"shapetype"})
_DRAWING = {"z", "color", "alpha"}.union(*_SIGNS_OF_DRAWING)


def drawing_columns(names: Iterable[str]) -> list[str]:
    """The colour, position, size and caption that Gephi and yEd export. One or two may be measurements."""
    keys = {name: key(name) for name in names}
    drawn = sum(sign <= {*keys.values()} for sign in _SIGNS_OF_DRAWING) >= 3
    return [name for name in keys if drawn and keys[name] in _DRAWING]


def leak(column: pd.Series, ids: np.ndarray, labels: np.ndarray | None, missing: Sequence[str]) -> str | None:
    """Why the column is no feature, if it is none."""
    name = key(str(column.name))
    if _ANY_BY_NAME.fullmatch(name):
        return next(reason for pattern, reason in _BY_NAME.items() if re.fullmatch(pattern, name))
    if labels is None and not is_numeric(column) and re.fullmatch(_LIKE_LABEL, name):
        return "it may be the label, so name it with --label or --use"
    values, are_numbers = _as_floats(column, missing)
    if are_numbers and (is_counter(values) or (re.fullmatch(COUNTER_NAMES, name) and _was_counter(values))):
        return "it counts the rows"
    ends_in_id = are_numbers and len(ids) >= FEWEST_ROWS and str(ids[-1]) == plain(values[-1])
    if ends_in_id and (values == pd.to_numeric(ids, errors="coerce")).all():
        return "it is a second id"
    named_as_id = are_numbers and (_ID_NAME.fullmatch(name) or _ID_WORD.search(str(column.name)))
    if named_as_id and not (values % 1 > 0).any() and column.nunique() > max(1, 0.95 * column.count()):
        return "it is a second id"
    for classes in () if labels is None else np.atleast_2d(labels.T):
        if _follows(values[:200], classes[:200]) and _is_recoding(values, classes):
            return "it is the label in another coding"
    return None


def _as_floats(column: pd.Series, missing: Sequence[str]) -> tuple[np.ndarray, bool]:
    """The cells with NaN for a gap, and whether all are numbers. If not, each value gets a number."""
    if is_numeric(column):
        return column.to_numpy(float, na_value=np.nan), True
    codes, cells = pd.factorize(as_categories(column))
    gaps, values = cells.isin(["", *map(str.lower, missing)]), pd.to_numeric(cells, errors="coerce")
    are_numbers = not values[~gaps].hasnans
    return np.where(gaps, np.nan, values if are_numbers else np.arange(len(cells)))[codes], are_numbers


def _was_counter(values: np.ndarray) -> bool:
    """Whether these are row numbers from before the table was filtered or sorted."""
    rising = len(values) >= FEWEST_ROWS and (np.diff(values) >= 1).all() and not (values % 1).any()
    return bool(rising or is_counter(np.sort(values)))


def _follows(values: np.ndarray, classes: np.ndarray) -> bool:
    """Whether each class has one value. A -1 may be a label that was hidden, so it does not count."""
    known = (classes >= 0) & ~np.isnan(values) & (values != -1)
    value_of_class = np.empty(classes.max(initial=0) + 1)
    value_of_class[classes[known]] = values[known]
    return bool((value_of_class[classes[known]] == values[known]).all())


def _is_recoding(values: np.ndarray, classes: np.ndarray) -> bool:
    known = (classes >= 0) & ~np.isnan(values)
    values, classes = values[known], classes[known]
    if len(values) < FEWEST_ROWS or not _follows(values, classes):
        return False
    if len(np.intersect1d(classes[values == -1], classes[values != -1])):
        values = values[values != -1]
    # A word that only a tiny class happens to use is no coding, nor is a constant.
    return bool((np.unique_counts(values).counts >= 3).sum() >= 2)
