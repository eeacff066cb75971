"""Randomness by purpose: one seed, and a separate stream for each use, so that policies meet the same world."""

import zlib

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Floats


def stream(seed: int, purpose: str, *counters: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *counters)))


def keyed_uniform(*keys: ArrayLike) -> Floats:
    """Uniform numbers in (0, 1) that depend on nothing but their integer keys, which broadcast (SplitMix64)."""
    state = np.zeros(1, np.uint64)
    for key in keys:
        state = state + np.asarray(key).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return ((state >> np.uint64(12)) + 0.5) / 2.0**52
