"""When to stop training, and which epoch's weights to keep."""

import math
from dataclasses import dataclass, field

Record = dict[str, float]  # one epoch's measures: those named "...loss" should fall, the others rise


@dataclass
class EarlyStopping:
    """Patience resets when any of `resets_on` improves. Weights are kept when all of `keeps_on` do."""

    epochs: int
    patience: float
    resets_on: tuple[str, ...]
    keeps_on: tuple[str, ...]
    ties_improve: bool = True
    seen: int = 0
    waited: int = 0
    best: Record = field(default_factory=dict)

    def observe(self, record: Record) -> bool:
        """Take in the next epoch, and say whether to keep its weights. The first epoch's are always kept."""
        self.seen, improved = self.seen + 1, set()
        for name, measure in record.items():
            gain = -measure if name.endswith("loss") else measure
            best = self.best.setdefault(name, -math.inf)
            if gain > best or (gain == best and self.ties_improve):
                self.best[name] = gain
                improved.add(name)
        self.waited = 0 if improved.intersection(self.resets_on) else self.waited + 1
        return self.seen == 1 or improved.issuperset(self.keeps_on)

    @property
    def done(self) -> bool:
        return self.seen >= self.epochs or self.waited >= self.patience
