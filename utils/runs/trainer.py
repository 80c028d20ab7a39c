"""What the trainers of both packages have in common."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from utils.batches.loader import Loader
from utils.data.graph import Graph
from utils.data.scaling import Scaling
from utils.errors import require_memory
from utils.runs.learner import Learner
from utils.runs.loop import Progress, fit
from utils.runs.rounds import Rounds
from utils.runs.stopping import EarlyStopping


class BaseTrainer:
    """A recipe set up for a graph: compiled once, then run for any seed."""

    kind: str
    learner: Learner
    rounds: Rounds

    def __init__(self, graph: Graph, recipe: Any, strategy: tf.distribute.Strategy | None = None) -> None:
        self.graph, self.recipe = graph, recipe
        self.scaling = Scaling.fit(recipe.scaling, graph)
        self.loader = Loader(graph, self.scaling, recipe.depth)
        self.by_graph = recipe.graphs_per_batch > 0 and graph.graph_ids is not None and not recipe.batch_size

    def run(
        self, seed: int, checkpoint: Path | None = None, quiet: bool = True
    ) -> tuple[dict[str, Any], Progress]:
        """Train, and return the run's record and its progress. The model is left with its best weights."""
        progress = fit(self.learner, self.rounds, self.stopping(), seed, checkpoint, quiet)
        record = {"seed": seed} | self.scores(seed, progress)
        record |= {"epochs": len(progress.history), "best_epoch": progress.best_epoch}
        return record | {"seconds": round(progress.seconds, 3)}, progress

    def stopping(self) -> EarlyStopping:
        raise NotImplementedError

    def scores(self, seed: int, progress: Progress) -> dict[str, Any]:
        """The figures of the trained model. "test" is among them, and is None without test nodes."""
        raise NotImplementedError

    def merit(self, record: dict[str, Any]) -> float:
        """Of several runs, the one with the most is kept. It never looks at the test split."""
        raise NotImplementedError

    def write_extras(self, out: Path, seed: int) -> None:
        """Add a package's own files to the run folder, for the kept run."""

    def require_whole_graph_fits(self, values: float) -> None:
        remedy = f"Sample neighbours instead, as with --batch-size 1024 --fanout{' 10' * self.recipe.depth}."
        require_memory(4 * values, "Training on the whole graph", remedy)
