"""Training batches as a function of (seed, step), so that any replica can make its share of any step."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from utils.batches.loader import Example


@dataclass(frozen=True, eq=False)
class Stream:
    """Each epoch visits the `items`, nodes or graphs, in a new order.

    `load(items, count, key)` makes a batch of at most `count` items. `sizes` weigh the items' losses.
    """

    items: np.ndarray
    sizes: np.ndarray
    batch_size: int
    load: Callable[[np.ndarray, int, int], Example]
    steps_per_call: int = 1

    @property
    def steps_per_epoch(self) -> int:
        return -(-len(self.items) // self.batch_size)

    def shares(
        self, seed: int, start: int, replicas: range, total: int
    ) -> Iterator[tuple[Example, np.float32]]:
        """From step `start` on, the batch of each of these replicas, with its share of the step's loss."""
        order = functools.lru_cache(1)(
            lambda n: np.random.default_rng([seed, n]).permutation(len(self.items))
        )
        count = -(-min(self.batch_size, len(self.items)) // total)
        for step in itertools.count(start):
            epoch, place = divmod(step, self.steps_per_epoch)
            chosen = order(epoch)[place * self.batch_size :][: self.batch_size]
            key = int(np.random.default_rng([seed, epoch, place + 1]).integers(2**62))
            for replica in replicas:
                own = chosen[replica::total]
                share = np.float32(self.sizes[own].sum() / self.sizes[chosen].sum())
                yield self.load(self.items[own], count, key), share

    def distributed(
        self, strategy: tf.distribute.Strategy, seed: int, start: int
    ) -> tf.distribute.DistributedDataset:
        """`shares` for the strategy's replicas, made ahead of their use."""

        def dataset(context: tf.distribute.InputContext) -> tf.data.Dataset:
            total = context.num_replicas_in_sync
            local = total // context.num_input_pipelines
            replicas = range(context.input_pipeline_id * local, (context.input_pipeline_id + 1) * local)
            shares = functools.partial(self.shares, seed, start, replicas, total)
            specs = tf.nest.map_structure(_spec_of_any_size, next(shares()))
            batches = tf.data.Dataset.from_generator(shares, output_signature=specs)
            # The tuner's thread can miss the signal to end, and hold the run up for a minute.
            options = tf.data.Options()
            options.autotune.enabled = False
            return batches.prefetch(local * self.steps_per_call).with_options(options)

        return strategy.distribute_datasets_from_function(dataset)


def _spec_of_any_size(array: np.ndarray) -> tf.TensorSpec:
    # Only the last axis of a table is a fixed width. Nodes and masks have none.
    has_width = array.ndim > 1 and array.dtype not in (np.int64, np.bool_)
    shape = [None] * (array.ndim - 1) + [array.shape[-1]] if has_width else [None] * array.ndim
    return tf.TensorSpec(shape, array.dtype)
