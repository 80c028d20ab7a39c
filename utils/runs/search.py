"""Choosing among a few recipes on the validation nodes. Nothing here sees the test split."""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import NamedTuple

from utils.errors import InputError, TooLarge
from utils.runs.recipe import BaseRecipe, flag
from utils.runs.run import Plan, Run

# How many candidates go on, once each has trained for this many times its patience.
SURVIVORS = {1: 2, 3: 1}


class Candidate(NamedTuple):
    name: str  # of the recipe that it changes
    recipe: BaseRecipe
    reserve: bool = (
        False  # whether it is tried only if no other fits the flags, or one does not fit in memory
    )

    def flags(self, recipes: Mapping[str, BaseRecipe]) -> str:
        """Those that train it once."""
        words = ["--recipe", self.name]
        for name in (entry.name for entry in fields(self.recipe)):
            if (value := getattr(self.recipe, name)) == getattr(recipes[self.name], name):
                continue
            if isinstance(value, bool):
                words.append(flag(name if value else f"no_{name}"))
            else:
                words += [flag(name), *map(str, value if isinstance(value, tuple) else [value])]
        return " ".join(words)


def fitting(candidates: list[Candidate], given: dict[str, object]) -> list[Candidate]:
    """The candidates with the user's settings, less those that refuse one or would ignore it."""
    fit, refusals = dict[BaseRecipe, Candidate](), list[InputError]()
    for candidate in candidates:
        try:
            recipe = candidate.recipe.changed(**given)
        except InputError as error:
            refusals.append(error)
            continue
        ignores = "model" not in given and given.keys() & recipe.idle
        if recipe.family == candidate.recipe.family and not ignores:
            fit.setdefault(recipe, candidate._replace(recipe=recipe))
    if not fit:
        flags = " ".join(map(flag, given))
        raise refusals[0] if refusals else InputError(f"No one model takes all of {flags}. Leave some out.")
    return list(fit.values())


def planned(candidates: list[Candidate], plan: Callable[[BaseRecipe], Plan]) -> dict[int, Plan]:
    """By their places, less those that the graph or the memory does not allow."""
    plans, refusals = dict[int, Plan](), list[InputError]()
    for place, candidate in enumerate(candidates):
        needs_reserves = not plans or any(isinstance(error, TooLarge) for error in refusals)
        if needs_reserves or not candidate.reserve:
            try:
                plans[place] = plan(candidate.recipe)
            except InputError as error:
                refusals.append(error)
    if not plans:
        raise refusals[0]
    return plans


def search(
    plans: dict[int, Plan],
    advance: Callable[[int, Plan, Run | None, float], Run],
    interrupted: Callable[[], bool],
) -> tuple[dict[int, Run], int | None]:
    """The run of each plan, and the place of the winner unless the search was `interrupted`.

    `advance` trains a plan on from its earlier run, up to an epoch. A round looks only at its own epochs,
    so a resumed search, whose runs may be further on, decides alike.
    """
    runs, left = dict[int, Run](), list(plans)
    for patiences, kept in SURVIVORS.items():
        if len(left) > kept:
            epochs = {place: patiences * plans[place].recipe.patience for place in left}
            for place in left:
                runs[place] = advance(place, plans[place], runs.get(place), epochs[place])
                if interrupted():
                    return runs, None
            left = sorted(left, key=lambda place: -runs[place].gain(epochs[place]))[:kept]
    (winner,) = left
    runs[winner] = advance(winner, plans[winner], runs.get(winner), math.inf)
    return runs, winner
