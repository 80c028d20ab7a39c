"""The training loop, with its progress bar and its checkpoints."""

import itertools
import json
import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from utils.errors import InputError
from utils.files import reading, replacing
from utils.runs import interrupts
from utils.runs.devices import agreed, is_chief
from utils.runs.learner import Learner, read, write
from utils.runs.rounds import Rounds
from utils.runs.stopping import EarlyStopping, Record

CHECKPOINT_SECONDS = 10.0
CHECKPOINT_SHARE_OF_TIME = 0.02


@dataclass
class Progress:
    """With the learner's variables, all that a run needs to carry on."""

    history: list[Record] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)  # of the steps of the unfinished epoch
    best_weights: list[Any] = field(default_factory=list)
    best_epoch: int = 0
    seconds: float = 0.0
    interrupted: bool = False

    @property
    def best(self) -> Record:
        return self.history[self.best_epoch - 1] if self.history else {}


def fit(
    learner: Learner,
    rounds: Rounds,
    stopping: EarlyStopping,
    seed: int,
    checkpoint: Path | None = None,
    quiet: bool = True,
) -> Progress:
    """Train from `seed`, or on from `checkpoint`, and leave the best weights in the model."""
    learner.reset(seed)
    progress = _restore(checkpoint, learner) if checkpoint and checkpoint.exists() else Progress()
    history, losses, steps = progress.history, progress.losses, learner.steps_per_epoch
    for record in history:
        stopping.observe(record)
    start = len(history) * steps + len(losses)
    if agreed(learner.strategy, [start]) != [start]:
        raise InputError(
            "The workers found different checkpoints. Give all the same --out, on a shared disk."
        )
    next_rounds, save = rounds(seed, start), _saver(checkpoint, learner, progress)

    bar = tqdm(
        desc=f"seed {seed}", initial=start, unit="epoch" if steps == 1 else "step", disable=quiet, leave=False
    )
    with bar, closing(next_rounds):  # a prefetching thread that is left running would block the exit
        while not stopping.done and not interrupts.requested.is_set():
            for step in itertools.takewhile(lambda _: not stopping.done, next(next_rounds)):
                _require_finite("loss", step.loss)
                losses.append(step.loss)
                bar.update()
                if len(losses) == steps:
                    measures, weights = step.outcome()
                    _require_finite("validation loss", sum(measures.values()))
                    values = agreed(learner.strategy, [sum(losses) / steps, *measures.values()])
                    history.append(dict(zip(["loss", *measures], values, strict=True)))
                    losses.clear()
                    if stopping.observe(history[-1]):
                        progress.best_weights, progress.best_epoch = weights, len(history)
                        bar.set_postfix({"best epoch": len(history)} | history[-1], refresh=False)
            save(now=False)
    save(now=True)
    progress.interrupted = not stopping.done
    if progress.best_weights:
        write(learner.weights, progress.best_weights)
    return progress


def _require_finite(name: str, value: float) -> None:
    if not math.isfinite(value):
        remedy = "Lower --lr, give --scaling auto, or look for huge values in the features."
        raise InputError(f"The {name} became {value}. {remedy}")


def _saver(path: Path | None, learner: Learner, progress: Progress) -> Callable[..., None]:
    """A function that counts the time spent, and writes a checkpoint when one is due."""
    began = time.monotonic() - progress.seconds
    due = time.monotonic() + CHECKPOINT_SECONDS

    def save(now: bool) -> None:
        nonlocal due
        clock = time.monotonic()
        progress.seconds = clock - began
        if path and (now or clock >= due) and is_chief(learner.strategy):
            state = {name: getattr(progress, name) for name in ("history", "losses", "best_epoch", "seconds")}
            with replacing(path) as draft:
                variables = learner.reported or read(learner.variables)
                np.savez(draft, *variables, *progress.best_weights, state=json.dumps(state))
            due = time.monotonic() + max(
                CHECKPOINT_SECONDS, (time.monotonic() - clock) / CHECKPOINT_SHARE_OF_TIME
            )

    return save


def _restore(path: Path, learner: Learner) -> Progress:
    with reading(path, "a checkpoint; delete it to start that seed again"), np.load(path) as stored:
        arrays = [stored[f"arr_{number}"] for number in range(len(stored) - 1)]
        write(learner.variables, arrays[: len(learner.variables)])
        return Progress(**json.loads(stored["state"].item()), best_weights=arrays[len(learner.variables) :])
