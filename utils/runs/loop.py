"""The training loop."""

import functools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from utils.batches.loader import Example
from utils.errors import InputError
from utils.ops import tuning
from utils.ops.xla import repeated
from utils.runs import interrupts
from utils.runs.devices import agreed
from utils.runs.evaluate import HeldOut, evaluate, scorer
from utils.runs.learner import Learner, Values, read, write
from utils.runs.progress import progress_bar
from utils.runs.state import Checkpoint, State
from utils.runs.stopping import EarlyStopping
from utils.tasks.task import Metric


class Schedule(NamedTuple):
    stopping: EarlyStopping
    validation: HeldOut | None = None
    keeps_before: bool = False  # whether an epoch is judged by the weights from before its one step
    short: bool = False  # whether an epoch takes not much longer than the call of a program


class Epoch(NamedTuple):
    measures: list[float]  # the training loss, then the validation's metrics
    weights: Values


def fit(learner: Learner, schedule: Schedule, state: State, seed: int, file: Checkpoint, quiet: bool) -> None:
    """Carry `state` on until the rule stops it, it diverges, or Ctrl-C is pressed."""
    stopping, steps = schedule.stopping.after(state.history), learner.steps_per_epoch
    names = ["loss", *(schedule.validation.names if schedule.validation else ())]
    start, began = state.step(steps), time.monotonic() - state.seconds
    if agreed(learner.strategy, [start]) != [start]:
        raise InputError("The workers found different checkpoints. Give all one --out, on a shared disk.")
    write(learner.variables, state.variables)

    bar = progress_bar(f"seed {seed}", "epoch" if steps == 1 else "step", start, quiet)
    with bar, closing(learner.updates(seed, start)) as updates:
        while stopping.epochs_left > 0 and not state.diverged and not interrupts.agreed_on(learner.strategy):
            for measures, weights in next_epochs(
                learner, schedule, updates, state.losses, stopping.epochs_left
            ):
                if not math.isfinite(sum(measures)):
                    state.diverged = True
                    break
                state.history.append(dict(zip(names, measures, strict=True)))
                if stopping.observe(state.history[-1]):
                    state.best_weights, state.best_epoch = weights, len(state.history)

            state.seconds = time.monotonic() - began
            bar.set_postfix({"best epoch": state.best_epoch} | state.best, refresh=False)
            bar.update(state.step(steps) - bar.n)
            if file.is_due:
                state.variables = read(learner.variables)
                file.save(state)
    state.variables = read(learner.variables)
    file.save(state)


def next_epochs(
    learner: Learner, schedule: Schedule, updates: Iterator[list[float]], losses: list[float], most: int
) -> list[Epoch]:
    """Update, adding to the `losses` of the unfinished epoch. Validate any epochs that this ends."""
    if schedule.short:
        return _several_epochs(learner, schedule, most)
    before = read(learner.model.weights) if schedule.keeps_before else None
    losses += next(updates)
    if len(losses) < learner.steps_per_epoch and math.isfinite(sum(losses)):
        return []
    measures = [sum(losses) / len(losses)]
    losses.clear()
    if schedule.validation:
        measures += evaluate(learner.model, schedule.validation).numpy().tolist()
    return [Epoch(agreed(learner.strategy, measures), before or read(learner.model.weights))]


def _several_epochs(learner: Learner, schedule: Schedule, most: int) -> list[Epoch]:
    """The same for whole epochs of one step, several in one call."""
    count, held_out = min(most, tuning.SHORT_EPOCHS_PER_CALL), schedule.validation
    program = _epochs_program(learner, held_out.metrics if held_out else (), schedule.keeps_before)
    measures, *weights = map(np.asarray, program(count, learner.data, held_out.example if held_out else ()))
    return [Epoch(measures[i].tolist(), [weight[i] for weight in weights]) for i in range(count)]


@functools.cache
def _epochs_program(
    learner: Learner, metrics: tuple[Metric, ...], keeps_before: bool
) -> Callable[..., list[tf.Tensor]]:
    weights = learner.model.weights

    def epoch(training: Example, validation: Example) -> list[tf.Tensor]:
        before = read(weights)
        measures = [learner.update(training)]
        if validation:
            measures += tf.unstack(scorer(learner.model, metrics)(validation))
        return [tf.stack(measures), *(before if keeps_before else read(weights))]

    return repeated(epoch, [(1 + len(metrics),), *(w.shape for w in weights)], tuning.SHORT_EPOCHS_PER_CALL)
