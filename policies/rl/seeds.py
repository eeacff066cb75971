"""Simulation seeds for training. They start at 2³², so no seed that people report on is ever trained on."""

import numpy as np

FIRST_SEED = 2**32
SEED_LIMIT = 2**62


def draw_seed(rng: np.random.Generator) -> int:
    """Draw the simulation's seed for one training episode."""
    return int(rng.integers(FIRST_SEED, SEED_LIMIT))


def draw_seeds(rng: np.random.Generator, count: int) -> list[int]:
    """Draw the simulation's seeds for `count` training episodes."""
    return rng.integers(FIRST_SEED, SEED_LIMIT, count).tolist()
