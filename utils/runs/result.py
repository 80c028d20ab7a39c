"""What `train` returns."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import keras
import numpy as np

from utils.runs.run import Figures
from utils.runs.stopping import Record
from utils.runs.trained import Trained


@dataclass(frozen=True, repr=False)
class Result:
    """`model`, `history` and `test_nodes` are the best run's, chosen without the test split."""

    trained: Trained
    model_seed: int
    test_nodes: np.ndarray
    histories: dict[int, list[Record]]  # by seed
    runs: list[Figures]
    metric: str
    higher_is_better: bool
    baselines: dict[str, float]  # the test scores of simpler methods
    candidates: list[Figures]  # of the search that chose the best run's recipe, if there was one
    device: str
    interrupted: bool
    folder: Path | None

    @property
    def model(self) -> keras.Model:
        return self.trained.model

    @property
    def history(self) -> list[Record]:
        return self.histories[self.model_seed]

    @property
    def scores(self) -> list[float]:
        """Each run's test score; none where the graph has no test nodes."""
        return [test for run in self.runs if (test := run["test"]) is not None]

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.scores) if self.scores else None

    @property
    def std(self) -> float | None:
        return statistics.pstdev(self.scores) if self.scores else None

    @property
    def means(self) -> dict[str, float]:
        """Of every test score, by its name."""
        return means([run["scores"] for run in self.runs if run.get("scores")])

    @property
    def linear_model(self) -> float | None:
        return self.baselines.get("linear_model")

    def figures(self) -> Figures:
        """For metrics.json."""
        names = "metric", "mean", "std", "baselines", "linear_model", "model_seed", "candidates", "runs"
        return {"scores": self.means} | {
            name: getattr(self, name) for name in (*names, "device", "interrupted")
        }

    def __repr__(self) -> str:
        test = f"test {self.metric} {self.mean:.4f} ± {self.std:.4f}" if self.scores else "no test score"
        kept = f"kept seed {self.model_seed} of {len(self.history)} epochs"
        return f"Result({self.trained.kind}, runs: {len(self.runs)}, {test}, {kept}, folder: {self.folder})"


AnyRun: TypeAlias = Result | Trained | str | Path


def as_trained(run: AnyRun, load: Callable[[Path], Trained]) -> Trained:
    if isinstance(run, str | Path):
        return load(Path(run))
    return run.trained if isinstance(run, Result) else run


def means(records: list[dict[str, float]]) -> dict[str, float]:
    return {
        name: statistics.fmean(record[name] for record in records) for first in records[:1] for name in first
    }
