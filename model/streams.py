"""Randomness by purpose: one seed, and a separate stream for each use, so that policies meet the same world."""

import zlib

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Floats

# The constants of SplitMix64.
_INCREMENT = 0x9E3779B97F4A7C15
_FIRST_MULTIPLIER = 0xBF58476D1CE4E5B9
_SECOND_MULTIPLIER = 0x94D049BB133111EB
_ALL_BITS = 2**64 - 1


def stream(seed: int, purpose: str, *counters: int) -> np.random.Generator:
    """A random generator that is independent of every other purpose's.

    Args:
        seed: The run's seed.
        purpose: A label for the use, such as "sample". The numbers depend on it, so changing it changes results.
        *counters: Tell apart several streams of one purpose, such as one for each episode.
    """
    spawn_key = (zlib.crc32(purpose.encode()), *counters)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=spawn_key))


def keyed_uniform(*keys: ArrayLike) -> Floats:
    """Uniform numbers in (0, 1) that depend on nothing but their integer keys, which broadcast.

    Unlike a stream's, they do not depend on how many were drawn before. The keys are mixed as in SplitMix64.
    """
    state = np.zeros(1, np.uint64)
    for key in keys:
        state = state + np.asarray(key).astype(np.uint64) + np.uint64(_INCREMENT)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(_FIRST_MULTIPLIER)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(_SECOND_MULTIPLIER)
        state ^= state >> np.uint64(31)
    return ((state >> np.uint64(12)) + 0.5) / 2.0**52


def one_keyed_uniform(*keys: int) -> float:
    """The same number as `keyed_uniform` gives for single keys, many times sooner."""
    state = 0
    for key in keys:
        state = (state + int(key) + _INCREMENT) & _ALL_BITS
        state = ((state ^ (state >> 30)) * _FIRST_MULTIPLIER) & _ALL_BITS
        state = ((state ^ (state >> 27)) * _SECOND_MULTIPLIER) & _ALL_BITS
        state ^= state >> 31
    return ((state >> 12) + 0.5) / 2.0**52
