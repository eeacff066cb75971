"""What all the Gymnasium environments share."""

import numpy as np

from waimai.model.errors import WaimaiError
from waimai.policies.rl.metadata import FIRST_SEED

try:
    import gymnasium as gymnasium
    from gymnasium.spaces import Box as Box
    from pettingzoo import ParallelEnv as ParallelEnv
except ImportError:
    raise WaimaiError("The environments need Gymnasium and PettingZoo: pip install 'waimai[learning]'") from None


def world_seed(asked: int | None, rng: np.random.Generator) -> int:
    """`reset(seed=N)` plays the world of `waimai run --seed N`, and later resets play worlds that nobody reports on."""
    return int(rng.integers(FIRST_SEED, 2**62)) if asked is None else asked
