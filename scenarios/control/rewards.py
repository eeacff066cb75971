"""From a step's goals to its reward."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from waimai.model.arrays import Floats
from waimai.policies.control.settings import GOALS, Controlling


def reward_of(settings: Controlling) -> Callable[[Floats], Floats]:
    """The weighted mix, or the reward model as its file now has it. It takes [..., goal]."""
    if not settings.reward:
        return lambda goals: goals @ np.array([settings.goals.get(goal, 0.0) for goal in GOALS])
    import torch

    from waimai.policies.control.preferences import Ensemble

    ensemble = Ensemble.load(Path(settings.reward))
    return lambda goals: ensemble(torch.tensor(goals, dtype=torch.float32)).numpy()
