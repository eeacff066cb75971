"""Asking a plugin how likely people are to do something."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError, plugin_error


def ask_probabilities(name: str, ask: Callable[[], ArrayLike], count: int) -> Floats:
    """Call the plugin `name`, and check that it gives one probability or `count` of them. Returns a new array."""
    with plugin_error(name):
        answer = ask()
        if answer is None:
            raise WaimaiError(f"{name} returned None from chance(). Return a probability, or one for each row.")
        chance = np.asarray(answer, float)
    if chance.shape not in ((), (1,), (count,)):
        raise WaimaiError(f"{name} gave chances of shape {chance.shape}. Return one probability, or {count}.")
    chance = np.broadcast_to(chance, count)
    if not ((chance >= 0) & (chance <= 1)).all():
        raise WaimaiError(f"{name} gave a chance that is NaN or outside 0 to 1. Return probabilities.")
    return chance.copy()
