"""A whole training job: one run for each seed, kept in a run folder."""

import statistics
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import tensorflow as tf

from utils.batches.loader import Loader
from utils.data.graph import Graph
from utils.data.scaling import Scaling
from utils.errors import InputError, require_memory
from utils.runs import folder
from utils.runs.devices import agreed, is_chief, placed
from utils.runs.learner import Learner, read, write
from utils.runs.loop import Progress
from utils.runs.scoring import linear_model_score, metric_name
from utils.runs.stopping import Record
from utils.runs.trained import Trained

SAMPLING_REMEDY = "Sample neighbours instead, as with --batch-size 1024 --fanout {}."


class Trainer:
    """A recipe set up for a graph, compiled once and then run for any seed."""

    kind: str
    learner: Learner

    def __init__(self, graph: Graph, recipe: Any, strategy: tf.distribute.Strategy | None = None) -> None:
        self.graph, self.recipe, self.strategy = graph, recipe, strategy
        self.scaling = Scaling.fit(recipe.scaling, graph)
        self.loader = Loader(graph, self.scaling, recipe.depth)
        self.by_graph = recipe.graphs_per_batch > 0 and graph.graph_ids is not None and not recipe.batch_size

    def run(
        self, seed: int, checkpoint: Path | None = None, quiet: bool = True
    ) -> tuple[dict[str, Any], Progress]:
        """Train, and return the run's scores and its progress. The model is left with its best weights."""
        raise NotImplementedError

    def record(self, seed: int, checkpoint: Path | None, quiet: bool) -> tuple[dict[str, Any], Progress]:
        scores, progress = self.run(seed, checkpoint, quiet)
        timing = {
            "epochs": len(progress.history),
            "best_epoch": progress.best_epoch,
            "seconds": round(progress.seconds, 3),
        }
        return {"seed": seed} | scores | timing, progress

    def write_extras(self, out: Path) -> None:
        """Add a package's own files to the run folder."""

    def merit(self, run: dict[str, Any]) -> float:
        """How to choose the run whose model is kept. It never looks at the test split."""
        raise NotImplementedError

    def require_whole_graph_fits(self, values: float) -> None:
        remedy = SAMPLING_REMEDY.format(" ".join(["10"] * self.recipe.depth))
        require_memory(4 * values, "Training on the whole graph", remedy)


@dataclass(frozen=True)
class Result:
    """What `train` returns. `model` and `history` are those of the best run, chosen without the test split."""

    trained: Trained
    history: list[Record]
    runs: list[dict[str, Any]]
    metric: str
    interrupted: bool = False
    folder: Path | None = None
    extras: dict[str, Any] = field(default_factory=dict)

    @property
    def model(self) -> Any:
        return self.trained.model

    @property
    def scores(self) -> list[float]:
        """Each run's test score; none where the graph has no test nodes."""
        return [run["test"] for run in self.runs if run["test"] is not None]

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.scores) if self.scores else None

    @property
    def std(self) -> float | None:
        return statistics.pstdev(self.scores) if self.scores else None


def train(
    trainer_class: Callable[..., Trainer],
    graph: Graph,
    recipe: Any,
    *,
    seed: int = 0,
    runs: int = 1,
    device: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    quiet: bool = False,
    reading: dict[str, Any] | None = None,
) -> Result:
    """Train `runs` models from `seed` upwards."""
    if runs < 1 or not 0 <= seed <= 2**31 - runs:
        raise InputError(
            f"--runs is {runs} and --seed is {seed}. Give 1 or more runs, and a seed from 0 to 2^31."
        )
    if resume and not out:
        raise InputError("--resume carries on the run in --out. Name that folder.")
    out = Path(out) if out else None
    with placed(device) as strategy:
        trainer, chief = trainer_class(graph, recipe, strategy), is_chief(strategy)
        settings = {
            "kind": trainer.kind,
            "recipe": asdict(recipe),
            "fingerprint": graph.fingerprint(),
            "seed": seed,
        }
        if out and chief:
            folder.begin(out, settings, resume)
        agreed(strategy, [0])  # the others wait until the chief has checked the folder

        records, histories, weights, best = [], [], trainer.learner.model.weights, 0
        for number in range(runs):
            checkpoint = folder.checkpoint(out, seed + number) if out else None
            record, progress = trainer.record(seed + number, checkpoint, quiet or not chief)
            records.append(record)
            histories.append(progress.history)
            if number == 0 or trainer.merit(records[-1]) > trainer.merit(records[best]):
                best, best_weights = number, read(weights)
            if progress.interrupted:
                break
        write(weights, best_weights)

        out = out if chief else None
        model = trainer.learner.model
        trained = Trained.of(trainer.kind, model, recipe, trainer.scaling, graph, reading or {})
        extras = {"model_seed": seed + best, "linear_model": linear_model_score(graph)}
        result = Result(
            trained, histories[best], records, metric_name(graph), progress.interrupted, out, extras
        )
        if out:
            scores = {"metric": result.metric, "mean": result.mean, "std": result.std, "runs": records}
            metrics = scores | extras | {"interrupted": result.interrupted, "data": graph.name} | settings
            trainer.write_extras(out)
            folder.finish(out, trained, metrics, dict(enumerate(histories, seed)))
        agreed(strategy, [0])  # a worker that left early would look lost to the others
    return result
