"""One run: a recipe, set up for one split of a graph, trained from one seed and scored."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import keras
import tensorflow as tf

from utils.batches.loader import Example, Loader
from utils.batches.streams import Stream
from utils.errors import InputError
from utils.runs.devices import is_chief
from utils.runs.learner import Learner, read, seeded, shared, write
from utils.runs.loop import Schedule, fit
from utils.runs.recipe import BaseRecipe
from utils.runs.state import Checkpoint, State
from utils.tasks.task import Task

Figures: TypeAlias = dict[str, Any]  # as metrics.json has them


class Outcome(NamedTuple):
    figures: Figures  # "test" is among them, and is None without test nodes
    write: Callable[[Path], object] = lambda folder: None  # adds a package's own files to a run folder


@dataclass(frozen=True, eq=False)
class Plan:
    """What `gat` or `dgi` makes of a graph and a recipe."""

    recipe: BaseRecipe
    task: Task
    loader: Loader
    build: Callable[..., keras.Model]  # from the recipe, the widths of inputs and outputs, and any rates
    optimizer: Callable[[float], keras.Optimizer]
    batches: Stream | Example
    schedule: Schedule
    judged_by: str  # the measure that picks the best of several runs
    score: Callable[[keras.Model, State, int], Outcome]  # of a trained model, with its state and seed

    @property
    def widths(self) -> tuple[int, int]:
        return self.loader.graph.features.shape[1], self.task.outputs

    def new_model(self, **rates: tf.Variable) -> keras.Model:
        return self.build(self.recipe, *self.widths, **rates)


@dataclass(frozen=True, eq=False)
class Run:
    plan: Plan
    seed: int
    model: keras.Model  # with the best weights
    state: State

    @property
    def finished(self) -> bool:
        return self.state.diverged or self.plan.schedule.stopping.after(self.state.history).epochs_left <= 0

    @property
    def failed(self) -> bool:
        return self.state.diverged and not self.state.history

    @property
    def progress(self) -> Figures:
        return {"val": self.state.best.get(self.plan.judged_by), "epochs": len(self.state.history)}

    def gain(self, epochs: float = math.inf) -> float:
        """Of the weights kept by that epoch. More is better. It never looks at the test split."""
        stopping, gain = replace(self.plan.schedule.stopping), -math.inf
        for record in self.state.history:
            if stopping.seen < epochs and stopping.observe(record):
                gain = stopping.gain(record, self.plan.judged_by)
        return gain

    def outcome(self) -> Outcome:
        state = self.state
        figures, files = (
            Outcome({"test": None}) if self.failed else self.plan.score(self.model, state, self.seed)
        )
        course = {"epochs": len(state.history), "best_epoch": state.best_epoch, "diverged": state.diverged}
        return Outcome({"seed": self.seed} | figures | course | {"seconds": round(state.seconds, 3)}, files)


def run(
    plan: Plan,
    seed: int,
    strategy: tf.distribute.Strategy,
    checkpoint: Path | None = None,
    quiet: bool = True,
    state: State | None = None,
    until: float = math.inf,
) -> Run:
    """Train from `seed`, or on from a `state` or the checkpoint, to the end or `until` an epoch."""
    model, stopping = seeded(plan.new_model, seed), plan.schedule.stopping
    schedule = plan.schedule._replace(
        stopping=replace(stopping, epochs=math.ceil(min(stopping.epochs, until)))
    )
    with learner_for(plan, strategy) as learner:
        learner.start(model, plan.recipe.rates | {"lr": plan.recipe.lr})
        file = Checkpoint(checkpoint, is_chief(strategy))
        state = state or file.load(State(read(learner.variables)))
        fit(learner, schedule, state, seed, file, quiet)
        write(model.weights, state.best_weights or read(learner.model.weights))
    return Run(plan, seed, model, state)


def learner_for(plan: Plan, strategy: tf.distribute.Strategy) -> AbstractContextManager[Learner]:
    if strategy.num_replicas_in_sync > 1 and not isinstance(plan.batches, Stream):
        raise InputError("Several devices share a batch. Give --batch-size or --graphs-per-batch.")
    recipe, loss = plan.recipe, plan.task.loss
    return shared(
        (plan.build, recipe.program, plan.widths, loss, strategy),
        lambda: Learner(
            plan.new_model, lambda: plan.optimizer(recipe.lr), loss, (), strategy, [*recipe.rates]
        ),
        plan.batches,
    )
