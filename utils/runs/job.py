"""A whole training job: one run for each seed, kept in a run folder."""

import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf

from utils.data.graph import Graph
from utils.errors import InputError
from utils.runs import devices, folder, interrupts
from utils.runs.probes import baseline_scores
from utils.runs.recipe import BaseRecipe, chosen
from utils.runs.result import Result, means
from utils.runs.run import Figures, Outcome, Plan, Run, run
from utils.runs.search import Candidate, fitting, planned, search
from utils.runs.trained import Reading, Trained

DIVERGENCE_REMEDY = "Lower --lr, give --scaling auto, or look for huge values in the features."


class Method(NamedTuple):
    """What a package adds to the job."""

    kind: str
    recipes: Mapping[str, BaseRecipe]
    plan: Callable[[Graph, Any], Plan]  # from a graph of one split, and one of the package's recipes
    candidates: Callable[[Graph, dict[str, object]], list[Candidate]] | None = (
        None  # if its default is a search
    )


class Trial(NamedTuple):
    """One seed's run, and the candidates that its recipe was chosen from."""

    run: Run
    outcome: Outcome
    candidates: list[Figures]
    finished: bool


def train(
    method: Method,
    graph: Graph,
    recipe: BaseRecipe | str | None,
    *,
    seed: int = 0,
    runs: int = 1,
    folds: int | None = None,
    device: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    quiet: bool = False,
    reading: Reading | None = None,
    **changes: object,
) -> Result:
    """Train `runs` models from `seed` upwards, for each of any `folds`, with `changes` to the recipe."""
    if not isinstance(graph, Graph):
        raise TypeError(
            f"train takes one Graph, not a {type(graph).__name__}. A set is a Graph with graph_ids."
        )
    if runs < 1 or not 0 <= seed <= 2**31 - runs * (folds or 1):
        raise InputError(f"--runs is {runs} and --seed is {seed}. Give 1 run or more, and a seed below 2^31.")
    if resume and not out:
        raise InputError("--resume carries on the run in --out. Name that folder.")
    if folds is not None:
        graph, runs = graph.in_folds(folds, seed), runs * folds
    candidates = candidates_for(method, graph, recipe, changes)
    settings = {"kind": method.kind, "fingerprint": graph.fingerprint(), "seed": seed}
    began_with = settings | {"recipe": asdict(candidates[0].recipe), "runs": runs}
    began_with["candidates"] = [each.flags(method.recipes) for each in candidates[1:]]

    with devices.placed(device, quiet=quiet, memory_remedy=candidates[0].recipe.memory_remedy) as strategy:
        shared_folder, chief = Path(out) if out else None, devices.is_chief(strategy)
        own_folder = shared_folder if chief else None
        with (
            folder.claimed(own_folder, began_with, resume) if own_folder else nullcontext(),
            interrupts.deferred(),
        ):
            devices.agreed(strategy, [0])  # the others wait until the chief has checked the folder
            seeds = range(seed, seed + runs)
            trials = _trials(method, graph, candidates, seeds, strategy, shared_folder, quiet or not chief)
            best, histories, records, baselines, finished = None, {}, [], list[dict[str, float]](), 0
            for trial in trials:
                histories[trial.run.seed], task = trial.run.state.history, trial.run.plan.task
                records.append(trial.outcome.figures | {"candidates": trial.candidates})
                finished += trial.finished
                if len(task.examples["test"]) and (graph.splits is not None or not baselines):
                    baselines.append(baseline_scores(task, trial.run.plan.loader.graph))
                if not trial.run.failed and (best is None or trial.run.gain() > best.run.gain()):
                    best = trial
            if best is None:
                raise InputError(
                    f"The loss was no finite number from the first epoch on. {DIVERGENCE_REMEDY}"
                )

            plan, model = best.run.plan, best.run.model
            reading = {**(reading or {}), "seed": seed, "run": best.run.seed - seed, "folds": bool(folds)}
            trained = Trained.of(method.kind, model, plan.recipe, plan.loader.scaling, graph, reading)
            result = Result(
                replace(trained, class_names=plan.task.names),
                model_seed=best.run.seed,
                test_nodes=plan.task.examples["test"],
                histories=histories,
                runs=records,
                metric=plan.task.score.name,
                higher_is_better=plan.task.score.higher_is_better,
                baselines=means(baselines),
                candidates=best.candidates,
                device=devices.described(strategy),
                interrupted=finished < runs,
                folder=own_folder,
            )
            if own_folder:
                result.trained.save(own_folder)
                best.outcome.write(own_folder)
                settings |= {"data": graph.name, "folds": folds, "recipe": asdict(plan.recipe)}
                folder.finish(own_folder, result.figures() | settings, histories)
        devices.agreed(strategy, [0])  # a worker that left early would look lost to the others
    return result


def candidates_for(
    method: Method, graph: Graph, recipe: BaseRecipe | str | None, changes: dict[str, object]
) -> list[Candidate]:
    """The default's, or else the one recipe, which has no name."""
    recipe = chosen(method.recipes, recipe, graph.dataset)
    if method.candidates and recipe is method.recipes["default"]:
        return fitting(method.candidates(graph, changes), changes)
    return [Candidate("", recipe.changed(**changes))]


def _trials(
    method: Method,
    graph: Graph,
    candidates: list[Candidate],
    seeds: range,
    strategy: tf.distribute.Strategy,
    out: Path | None,
    quiet: bool,
) -> Iterator[Trial]:
    """After Ctrl-C, the later seeds are left out."""

    def advance(seed: int, place: int, plan: Plan, earlier: Run | None, until: float) -> Run:
        checkpoint = folder.checkpoint(out, seed, place) if out else None
        return run(plan, seed, strategy, checkpoint, quiet, earlier.state if earlier else None, until)

    for number, seed in enumerate(seeds):
        # Each split has a search of its own, since one's validation nodes are another's test nodes.
        if new_split := number == 0 or graph.splits is not None:
            plans = planned(candidates, functools.partial(method.plan, graph.for_run(number)))
        runs, winner = search(plans, functools.partial(advance, seed), lambda: interrupts.agreed_on(strategy))
        if new_split:
            tried = [
                {"flags": candidates[place].flags(method.recipes), **each.progress, "chosen": place == winner}
                for place, each in runs.items()
                if candidates[place].name
            ]
        kept = max(runs.values(), key=Run.gain) if winner is None else runs[winner]
        if kept.state.diverged and not kept.failed:
            when = f"in epoch {len(kept.state.history) + 1}, and keeps epoch {kept.state.best_epoch}"
            print(f"Seed {seed} diverged {when}. {DIVERGENCE_REMEDY}", file=sys.stderr)
        yield Trial(kept, kept.outcome(), tried, winner is not None and kept.finished)
        if winner is None or interrupts.agreed_on(strategy):
            return
        plans = {winner: kept.plan}
