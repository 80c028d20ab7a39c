"""The settings that every recipe has. Each field is also a flag of `train`."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from utils.constants import SCALINGS
from utils.errors import InputError


def setting(
    default: Any, help: str, *, choices: tuple[str, ...] = (), within: tuple[float, float] = (0, math.inf)
) -> Any:
    """A field whose values are among `choices`, or numbers from `within[0]` to below `within[1]`."""
    return field(default=default, metadata={"help": help, "choices": choices, "within": within})


COUNT, RATE = (1, math.inf), (0, 1)


@dataclass(frozen=True, kw_only=True)
class BaseRecipe:
    scaling: str = setting("auto", "how features are scaled", choices=SCALINGS)
    lr: float = setting(0.005, "Adam's learning rate")
    epochs: int = setting(1000, "the most epochs to train")
    patience: int = setting(100, "stop after this many epochs without improvement", within=COUNT)
    graphs_per_batch: int = setting(0, "for a set of graphs, how many make a step; 0 takes all at once")
    batch_size: int = setting(0, "sample neighbours for this many nodes a step; 0 takes the whole graph")
    fanout: tuple[int, ...] = setting(
        (), "neighbours sampled at each hop, nearest first; 10 if not given", within=COUNT
    )

    def __post_init__(self) -> None:
        for entry in fields(self):
            value, choices = getattr(self, entry.name), entry.metadata["choices"]
            if isinstance(entry.default, tuple):
                value = tuple(value) if isinstance(value, list | tuple) else (value,)
                object.__setattr__(self, entry.name, value)
            low, high = entry.metadata["within"]
            for item in value if isinstance(value, tuple) else [value]:
                if choices and item not in choices:
                    raise InputError(f"{flag(entry.name)} is {item!r}. Choose from {', '.join(choices)}.")
                if not choices and not low <= item < high:
                    limit = f"{low} or more" if high == math.inf else f"from {low} to below {high}"
                    raise InputError(f"{flag(entry.name)} is {item}. It must be {limit}.")
        if self.fanout and not self.batch_size:
            raise InputError("--fanout samples the neighbours of a batch of nodes. Give --batch-size too.")
        if self.fanout and len(self.fanout) != self.depth:
            raise InputError(
                f"--fanout has {len(self.fanout)} numbers. Give {self.depth}, one for each layer."
            )

    @property
    def depth(self) -> int:
        """The number of hops that the model sees."""
        raise NotImplementedError

    @property
    def fanouts(self) -> tuple[int, ...]:
        return self.fanout or (10,) * self.depth

    def changed(self, **settings: Any) -> Self:
        recipe = replace(self, **dict[str, Any](fanout=()) | settings)
        still_fits = "fanout" not in settings and recipe.batch_size and len(self.fanout) == recipe.depth
        return replace(recipe, fanout=self.fanout) if still_fits else recipe

    @property
    def idle(self) -> tuple[str, ...]:
        """The fields that have no effect beside the others."""
        return ()

    @property
    def uses_edge_weights(self) -> bool:
        return True


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def chosen(recipes: dict[str, Any], recipe: Any, dataset: str) -> Any:
    """The recipe given or named. By default, that of the papers' data set of this name, or "default"."""
    if isinstance(recipe, BaseRecipe):
        return recipe
    if recipe is None:
        return recipes.get(dataset, recipes["default"])
    if recipe.lower() not in recipes:
        raise InputError(f"There is no recipe {recipe!r}. Choose from {', '.join(recipes)}.")
    return recipes[recipe.lower()]
