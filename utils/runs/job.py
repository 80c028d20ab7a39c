"""A whole training job: one run for each seed, kept in a run folder."""

import statistics
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from utils.data.graph import Graph
from utils.errors import InputError
from utils.runs import folder, interrupts
from utils.runs.devices import agreed, is_chief, placed
from utils.runs.learner import read, write
from utils.runs.recipe import chosen
from utils.runs.scoring import linear_model_score, metric_name
from utils.runs.stopping import Record
from utils.runs.trained import Trained
from utils.runs.trainer import BaseTrainer


@dataclass(frozen=True)
class Result:
    """What `train` returns. `model` and `history` are the best run's, chosen without the test split."""

    trained: Trained
    model_seed: int
    histories: dict[int, list[Record]]  # by seed
    runs: list[dict[str, Any]]
    metric: str
    linear_model: float | None  # the test score of the features alone
    interrupted: bool
    folder: Path | None

    @property
    def model(self) -> Any:
        return self.trained.model

    @property
    def history(self) -> list[Record]:
        return self.histories[self.model_seed]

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


Run = Result | Trained | str | Path


def as_trained(run: Run, load: Callable[[Path], Trained]) -> Trained:
    if isinstance(run, str | Path):
        return load(Path(run))
    return run.trained if isinstance(run, Result) else run


def train(
    trainer_class: Callable[..., BaseTrainer],
    recipes: dict[str, Any],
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
    **changes: Any,
) -> Result:
    """Train `runs` models from `seed` upwards, with `changes` to the recipe's fields."""
    if not isinstance(graph, Graph):
        raise TypeError(
            f"train takes one Graph, not a {type(graph).__name__}. A set is a Graph with graph_ids."
        )
    recipe = chosen(recipes, recipe, graph.dataset).changed(**changes)
    if runs < 1 or not 0 <= seed <= 2**31 - runs:
        raise InputError(f"--runs is {runs} and --seed is {seed}. Give 1 run or more, and a seed below 2^31.")
    if resume and not out:
        raise InputError("--resume carries on the run in --out. Name that folder.")
    with placed(device) as strategy:
        trainer, chief = trainer_class(graph, recipe, strategy), is_chief(strategy)
        settings: dict[str, Any] = {
            "kind": trainer.kind,
            "recipe": asdict(recipe),
            "fingerprint": graph.fingerprint(),
        }
        settings |= {"seed": seed}
        shared_folder = Path(out) if out else None
        own_folder = shared_folder if chief else None
        claim = folder.claimed(own_folder, settings | {"runs": runs}, resume) if own_folder else nullcontext()
        with claim, interrupts.deferred():
            agreed(strategy, [0])  # the others wait until the chief has checked the folder
            best_seed, histories, records, interrupted = _run_seeds(
                trainer, range(seed, seed + runs), shared_folder, quiet or not chief
            )
            model = trainer.learner.model
            trained = Trained.of(trainer.kind, model, recipe, trainer.scaling, graph, reading or {})
            if own_folder:
                trained.save(own_folder)
                trainer.write_extras(own_folder, best_seed)
            scores = records, metric_name(graph), linear_model_score(graph)
            result = Result(trained, best_seed, histories, *scores, interrupted, own_folder)
            if own_folder:
                names = ("metric", "mean", "std", "runs", "model_seed", "linear_model", "interrupted")
                metrics = {name: getattr(result, name) for name in names} | {"data": graph.name} | settings
                folder.finish(own_folder, metrics, histories)
        agreed(strategy, [0])  # a worker that left early would look lost to the others
    return result


def _run_seeds(
    trainer: BaseTrainer, seeds: range, out: Path | None, quiet: bool
) -> tuple[int, dict[int, list[Record]], list[dict[str, Any]], bool]:
    """Leave the best run's weights in the model. After Ctrl-C, the later seeds are left out."""
    histories, records = {}, []
    for seed in seeds:
        record, progress = trainer.run(seed, folder.checkpoint(out, seed) if out else None, quiet)
        histories[seed] = progress.history
        records.append(record)
        if record is max(records, key=trainer.merit):
            best_seed, best_weights = seed, read(trainer.learner.weights)
        if interrupts.requested.is_set():
            break
    write(trainer.learner.weights, best_weights)
    return best_seed, histories, records, progress.interrupted or len(records) < len(seeds)
