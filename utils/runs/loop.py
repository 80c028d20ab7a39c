"""The training loop."""

import math
import time
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from utils.errors import InputError
from utils.runs import interrupts
from utils.runs.devices import agreed
from utils.runs.evaluate import HeldOut, evaluate
from utils.runs.learner import Learner, Values, read, write
from utils.runs.progress import progress_bar
from utils.runs.short_epochs import several_epochs
from utils.runs.state import Checkpoint, State
from utils.runs.stopping import EarlyStopping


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
        return list(
            map(Epoch._make, several_epochs(learner, schedule.validation, schedule.keeps_before, most))
        )
    before = read(learner.model.weights) if schedule.keeps_before else None
    losses += next(updates)
    if len(losses) < learner.steps_per_epoch and math.isfinite(sum(losses)):
        return []
    measures = [sum(losses) / len(losses)]
    losses.clear()
    if schedule.validation:
        measures += evaluate(learner.model, schedule.validation).numpy().tolist()
    return [Epoch(agreed(learner.strategy, measures), before or read(learner.model.weights))]
