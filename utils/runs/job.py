"""A whole training job: one run for each seed, kept in a run folder."""

import statistics
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import keras
import tensorflow as tf

from utils.data.graph import Graph
from utils.errors import InputError
from utils.runs import devices, folder, interrupts
from utils.runs.probes import linear_model_score
from utils.runs.recipe import BaseRecipe, chosen
from utils.runs.run import Figures, Plan, Run, run
from utils.runs.stopping import Record
from utils.runs.trained import Reading, Trained

DIVERGENCE_REMEDY = "Lower --lr, give --scaling auto, or look for huge values in the features."


class Method(NamedTuple):
    """What a package adds to the job."""

    kind: str
    recipes: Mapping[str, BaseRecipe]
    plan: Callable[[Graph, Any], Plan]  # from a graph of one split, and one of the package's recipes


@dataclass(frozen=True, repr=False)
class Result:
    """What `train` returns. `model` and `history` are the best run's, chosen without the test split."""

    trained: Trained
    model_seed: int
    histories: dict[int, list[Record]]  # by seed
    runs: list[Figures]
    metric: str
    linear_model: float | None  # the test score of the features alone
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

    def __repr__(self) -> str:
        test = f"test {self.metric} {self.mean:.4f} ± {self.std:.4f}" if self.scores else "no test score"
        kept = f"kept seed {self.model_seed} of {len(self.history)} epochs"
        return f"Result({self.trained.kind}, runs: {len(self.runs)}, {test}, {kept}, folder: {self.folder})"


AnyRun: TypeAlias = Result | Trained | str | Path


def as_trained(run: AnyRun, load: Callable[[Path], Trained]) -> Trained:
    if isinstance(run, str | Path):
        return load(Path(run))
    return run.trained if isinstance(run, Result) else run


def train(
    method: Method,
    graph: Graph,
    recipe: BaseRecipe | str | None,
    *,
    seed: int = 0,
    runs: int = 1,
    device: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    quiet: bool = False,
    reading: Reading | None = None,
    **changes: object,
) -> Result:
    """Train `runs` models from `seed` upwards, with `changes` to the recipe's fields."""
    if not isinstance(graph, Graph):
        raise TypeError(
            f"train takes one Graph, not a {type(graph).__name__}. A set is a Graph with graph_ids."
        )
    recipe = chosen(method.recipes, recipe, graph.dataset).changed(**changes)
    if runs < 1 or not 0 <= seed <= 2**31 - runs:
        raise InputError(f"--runs is {runs} and --seed is {seed}. Give 1 run or more, and a seed below 2^31.")
    if resume and not out:
        raise InputError("--resume carries on the run in --out. Name that folder.")
    settings = {
        "kind": method.kind,
        "recipe": asdict(recipe),
        "fingerprint": graph.fingerprint(),
        "seed": seed,
    }

    with devices.placed(device, quiet=quiet, memory_remedy=recipe.memory_remedy) as strategy:
        shared_folder, chief = Path(out) if out else None, devices.is_chief(strategy)
        own_folder = shared_folder if chief else None
        claim = folder.claimed(own_folder, settings | {"runs": runs}, resume) if own_folder else nullcontext()
        with claim, interrupts.deferred():
            devices.agreed(strategy, [0])  # the others wait until the chief has checked the folder
            histories, records, baselines, best = {}, [], list[float](), None
            for each in _runs(
                method, graph, recipe, range(seed, seed + runs), strategy, shared_folder, quiet or not chief
            ):
                outcome = each.outcome()
                histories[each.seed] = each.state.history
                records.append(outcome.figures)
                if len(each.plan.task.examples["test"]) and (graph.splits is not None or not baselines):
                    baselines.append(linear_model_score(each.plan.task, each.plan.loader.graph))
                if not each.failed and (best is None or each.gain > best.gain):
                    best, write_files = each, outcome.write
            if best is None:
                raise InputError(
                    f"The loss was no finite number from the first epoch on. {DIVERGENCE_REMEDY}"
                )

            reading = {**(reading or {}), "run": best.seed - seed}
            trained = Trained.of(method.kind, best.model, recipe, best.plan.loader.scaling, graph, reading)
            result = Result(
                replace(trained, class_names=best.plan.task.names),
                model_seed=best.seed,
                histories=histories,
                runs=records,
                metric=best.plan.task.score.name,
                linear_model=statistics.fmean(baselines) if baselines else None,
                device=devices.described(strategy),
                interrupted=not each.finished or len(records) < runs,
                folder=own_folder,
            )
            if own_folder:
                result.trained.save(own_folder)
                write_files(own_folder)
                names = (
                    "metric",
                    "mean",
                    "std",
                    "runs",
                    "model_seed",
                    "linear_model",
                    "device",
                    "interrupted",
                )
                metrics = {name: getattr(result, name) for name in names} | {"data": graph.name} | settings
                folder.finish(own_folder, metrics, histories)
        devices.agreed(strategy, [0])  # a worker that left early would look lost to the others
    return result


def _runs(
    method: Method,
    graph: Graph,
    recipe: BaseRecipe,
    seeds: range,
    strategy: tf.distribute.Strategy,
    out: Path | None,
    quiet: bool,
) -> Iterator[Run]:
    """After Ctrl-C, the later seeds are left out."""
    for number, seed in enumerate(seeds):
        if number == 0 or graph.splits is not None:
            plan = method.plan(graph.for_run(number), recipe)
        each = run(plan, seed, strategy, folder.checkpoint(out, seed) if out else None, quiet)
        if each.state.diverged and not each.failed:
            kept = f"in epoch {len(each.state.history) + 1}, and keeps epoch {each.state.best_epoch}"
            print(f"Seed {seed} diverged {kept}. {DIVERGENCE_REMEDY}", file=sys.stderr)
        yield each
        if interrupts.agreed_on(strategy):
            return
