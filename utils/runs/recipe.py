"""The settings that every recipe has. Each field is also a flag of `train`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from numbers import Real
from typing import Any, Self, TypeVar, get_args, get_origin

from utils.constants import SCALINGS
from utils.errors import InputError

COUNT, RATE = (1, math.inf), (0, 1)
KINDS = {bool: "True or False", int: "a whole number", float: "a number"}


def setting(
    default: object,
    help: str,
    *,
    choices: Sequence[str] = (),
    within: tuple[float, float] = (0, math.inf),
    compiled: bool = True,
) -> Any:
    """A field whose values are among `choices`, or numbers from `within[0]` to below `within[1]`.

    Recipes that differ only in fields that are not `compiled` share a program.
    """
    return field(
        default=default, metadata={"help": help, "choices": choices, "within": within, "compiled": compiled}
    )


@dataclass(frozen=True, kw_only=True)
class BaseRecipe:
    scaling: str = setting("auto", "how features are scaled", choices=SCALINGS, compiled=False)
    lr: float = setting(0.005, "Adam's learning rate", compiled=False)
    epochs: int = setting(1000, "the most epochs to train", compiled=False)
    patience: int = setting(
        100, "stop after this many epochs without improvement", within=COUNT, compiled=False
    )
    graphs_per_batch: int = setting(0, "for a set of graphs, how many make a step; 0 takes all at once")
    batch_size: int = setting(0, "sample neighbours for this many nodes a step; 0 takes the whole graph")
    fanout: tuple[int, ...] = setting(
        (), "neighbours sampled at each hop, nearest first; 10 if not given", within=COUNT
    )

    def __post_init__(self) -> None:
        for entry in fields(self):
            object.__setattr__(self, entry.name, _checked(entry, getattr(self, entry.name)))
        if self.fanout and not self.batch_size:
            raise InputError("--fanout samples the neighbours of a batch of nodes. Give --batch-size too.")
        if self.fanout and len(self.fanout) != self.depth:
            raise InputError(
                f"--fanout has {len(self.fanout)} numbers. Give {self.depth}, one for each layer."
            )

    def changed(self, **settings: Any) -> Self:
        if unknown := settings.keys() - {entry.name for entry in fields(self)}:
            raise TypeError(f"There is no setting {min(unknown)!r}. Choose from {', '.join(vars(self))}.")
        recipe = replace(self, **dict[str, Any](fanout=()) | settings)
        still_fits = "fanout" not in settings and recipe.batch_size and len(self.fanout) == recipe.depth
        return replace(recipe, fanout=self.fanout) if still_fits else recipe

    @property
    def depth(self) -> int:
        """The number of hops that the model sees."""
        raise NotImplementedError

    @property
    def family(self) -> str:
        """Models of one family take the same settings."""
        return ""

    @property
    def fanouts(self) -> tuple[int, ...]:
        return self.fanout or (10,) * self.depth

    @property
    def rates(self) -> dict[str, float]:
        """The fields that a model in training reads from variables. Those of 0 are left out."""
        return {}

    @property
    def program(self) -> tuple[object, ...]:
        """All that the compiled step depends on."""
        return *self.rates, *(
            getattr(self, entry.name) for entry in fields(self) if entry.metadata["compiled"]
        )

    @property
    def idle(self) -> tuple[str, ...]:
        """The fields that have no effect beside the others."""
        return ()

    @property
    def uses_edge_weights(self) -> bool:
        return True

    @property
    def memory_remedy(self) -> str:
        if self.batch_size:
            return "Lower --batch-size or --fanout."
        return f"Sample neighbours instead, as with --batch-size 1024 --fanout{' 10' * self.depth}."


def _checked(entry: Field, value: object) -> object:
    """The value in the field's own type. One item stands for a tuple of one."""
    if get_origin(entry.type) is not tuple:
        return _checked_item(entry, entry.type, value)
    items = value.tolist() if hasattr(value, "tolist") else value  # NumPy's
    items = items if isinstance(items, list | tuple | range) else [items]
    return tuple(_checked_item(entry, get_args(entry.type)[0], item) for item in items)


def _checked_item(entry: Field, kind: Any, item: Any) -> object:
    name, choices, (low, high) = flag(entry.name), entry.metadata["choices"], entry.metadata["within"]
    if choices:
        if item not in choices:
            raise InputError(f"{name} is {item!r}. Choose from {', '.join(choices)}.")
        return item
    item = item.item() if getattr(item, "shape", None) == () else item
    if not isinstance(item, Real) or (item not in (0, 1) if kind is bool else kind is int and item % 1 != 0):
        raise InputError(f"{name} is {item!r}. It must be {KINDS[kind]}.")
    if not low <= item < high:
        limit = f"{low} or more" if high == math.inf else f"from {low} to below {high}"
        raise InputError(f"{name} is {item}. It must be {limit}.")
    return kind(item)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


R = TypeVar("R", bound=BaseRecipe)


def chosen(recipes: Mapping[str, R], recipe: R | str | None, dataset: str) -> R:
    """The recipe given or named. By default, that of the papers' data set of this name, or "default"."""
    if recipe is None:
        return recipes.get(dataset, recipes["default"])
    if isinstance(recipe, type(recipes["default"])):
        return recipe
    if not isinstance(recipe, str) or recipe.lower() not in recipes:
        raise InputError(f"There is no recipe {recipe!r}. Choose from {', '.join(recipes)}.")
    return recipes[recipe.lower()]
