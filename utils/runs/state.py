"""All that a run needs to carry on, and its checkpoint."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from utils.files import reading, replacing
from utils.runs.learner import Values
from utils.runs.stopping import Record

CHECKPOINT_SECONDS = 10.0
CHECKPOINT_SHARE_OF_TIME = 0.02


@dataclass
class State:
    variables: Values  # of the model and its optimiser
    best_weights: Values = ()  # the model's, trainable or not
    best_epoch: int = 0
    history: list[Record] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)  # of the steps of the unfinished epoch
    seconds: float = 0.0
    diverged: bool = False

    @property
    def best(self) -> Record:
        return self.history[self.best_epoch - 1] if self.history else {}

    def step(self, steps_per_epoch: int) -> int:
        return len(self.history) * steps_per_epoch + len(self.losses)


class Checkpoint:
    """The file of a state. Without a path, or on a worker that only reads it, nothing is written."""

    def __init__(self, path: Path | None = None, writes: bool = True) -> None:
        self.path, self.writes, self.due = path, writes, time.monotonic() + CHECKPOINT_SECONDS

    def load(self, fresh: State) -> State:
        if not (self.path and self.path.exists()):
            return fresh
        with (
            reading(self.path, "a checkpoint; delete it to start that seed again"),
            np.load(self.path) as file,
        ):
            arrays, count = [file[f"arr_{number}"] for number in range(len(file) - 1)], len(fresh.variables)
            return State(arrays[:count], arrays[count:], **json.loads(file["state"].item()))

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self.due

    def save(self, state: State) -> None:
        began, others = time.monotonic(), dict(vars(state))
        if self.path and self.writes:
            with replacing(self.path) as draft:
                np.savez(
                    draft, *others.pop("variables"), *others.pop("best_weights"), state=json.dumps(others)
                )
        now = time.monotonic()
        self.due = now + max(CHECKPOINT_SECONDS, (now - began) / CHECKPOINT_SHARE_OF_TIME)
