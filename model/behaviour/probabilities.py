"""Asking a plugin how likely people are to do something."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError, plugin_error


def ask_probabilities(name: str, ask: Callable[[], ArrayLike], count: int) -> Floats:
    """Call the plugin `name`, and check that it gives one probability or `count` of them. Returns a new array."""
    with plugin_error(name):
        chance = np.broadcast_to(np.asarray(ask(), float), count)
    if not ((chance >= 0) & (chance <= 1)).all():
        raise WaimaiError(f"{name} gave a chance that is NaN or outside 0 to 1. Return probabilities.")
    return chance.copy()
