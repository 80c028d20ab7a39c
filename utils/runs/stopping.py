"""When to stop training, and which epoch's weights to keep."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

Record: TypeAlias = dict[str, float]  # one epoch's measures, by name


@dataclass
class EarlyStopping:
    """Patience resets when any of `resets_on` improves. Weights are kept when all of `keeps_on` do."""

    epochs: int
    patience: float
    higher_is_better: dict[str, bool]  # for each measure that counts
    resets_on: tuple[str, ...]
    keeps_on: tuple[str, ...]
    ties_improve: bool = True
    seen: int = field(default=0, init=False)
    waited: int = field(default=0, init=False)
    best: Record = field(default_factory=dict, init=False)

    def after(self, history: Iterable[Record]) -> "EarlyStopping":
        """A copy of the rule that has seen just these epochs."""
        stopping = replace(self)
        for record in history:
            stopping.observe(record)
        return stopping

    def observe(self, record: Record) -> bool:
        """Take in the next epoch, and say whether to keep its weights. The first epoch's are always kept."""
        self.seen, improved = self.seen + 1, set()
        for name in self.higher_is_better:
            gain, best = self.gain(record, name), self.best.get(name, -math.inf)
            if gain > best or (gain == best and self.ties_improve):
                self.best[name] = gain
                improved.add(name)
        self.waited = 0 if improved.intersection(self.resets_on) else self.waited + 1
        return self.seen == 1 or improved.issuperset(self.keeps_on)

    def gain(self, record: Record, name: str) -> float:
        return record[name] if self.higher_is_better[name] else -record[name]

    @property
    def epochs_left(self) -> int:
        """How many more epochs there will be at least."""
        return int(min(self.epochs - self.seen, self.patience - self.waited))
