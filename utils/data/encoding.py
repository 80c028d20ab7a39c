"""How named columns become features: fitted once, stored with the model, and applied to any table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Self

import numpy as np

from utils.data.features import Array

GAP_SUFFIX = " is missing"
OTHER = "(Other)"  # no category has this name, as they are in lower case


@dataclass(frozen=True)
class Encoding:
    """The features are the numbers, then the indicators of gaps, then each category's zeros and ones."""

    numbers: tuple[str, ...] = ()
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each column's; `OTHER` comes last
    gaps: tuple[str, ...] | None = None  # the numbers that have an indicator; None until fitted
    fill: tuple[float, ...] = ()  # for each of the numbers

    @property
    def feature_names(self) -> tuple[str, ...]:
        one_hot = (f"{name}={value}" for name, values in self.categories.items() for value in values)
        return (*self.numbers, *(name + GAP_SUFFIX for name in self.gaps or ()), *one_hot)

    @classmethod
    def from_names(cls, feature_names: Sequence[str], columns: Collection[str]) -> Self:
        """The encoding of these columns that gives these features. The names do not tell the fill."""
        numbers, gaps, categories = list[str](), list[str](), dict[str, tuple[str, ...]]()
        for name in feature_names:
            column, is_category, value = name.partition("=")
            if name not in columns and name.removesuffix(GAP_SUFFIX) in numbers:
                gaps.append(name.removesuffix(GAP_SUFFIX))
            elif name not in columns and is_category:
                categories[column] = (*categories.get(column, ()), value)
            else:
                numbers.append(name)
        return cls(tuple(numbers), categories, tuple(gaps))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        categories = {name: tuple(values) for name, values in stored["categories"].items()}
        return cls(tuple(stored["numbers"]), categories, tuple(stored["gaps"]), tuple(stored["fill"]))

    def formula(self, numbers: Array, places: Sequence[Array], xp: ModuleType = np) -> Array:
        """`numbers` are [N, columns] with NaN for a gap, `places` [N] for each column of categories.

        A place is -1 for a value that is not listed. An exported model passes TensorFlow's NumPy as `xp`.
        """
        gaps, marked = xp.isnan(numbers), np.flatnonzero([name in (self.gaps or ()) for name in self.numbers])
        parts = [xp.where(gaps, np.array(self.fill or np.nan), numbers), xp.take(gaps, marked, axis=1)]
        for place, values in zip(places, self.categories.values(), strict=True):
            wanted = np.array([-1 if value == OTHER else i for i, value in enumerate(values)])
            parts.append(xp.equal(place[:, None], wanted))
        return xp.concatenate([xp.asarray(part, np.float64) for part in parts], axis=1)
