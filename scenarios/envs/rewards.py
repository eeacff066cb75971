"""From a step's goals to its reward."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.errors import warn
from waimai.policies.rl.metadata import read_weights
from waimai.policies.zones.settings import GOALS, ControlConfig


def reward_of(settings: ControlConfig) -> Callable[[Floats], Floats]:
    """The weighted mix, or the reward model as its file now has it. It takes [..., goal]."""
    if not settings.reward:
        return lambda goals: goals @ np.array([settings.goals.get(goal, 0.0) for goal in GOALS])
    import torch

    from waimai.policies.zones.preferences import Ensemble

    ensemble = Ensemble.load(Path(settings.reward))
    return lambda goals: ensemble(torch.tensor(goals, dtype=torch.float32)).numpy()


def answers_behind(settings: ControlConfig) -> dict[str, int] | None:
    """How many of each source the reward was fitted to, if it is a learned one."""
    if not settings.reward:
        return None
    metadata = read_weights(path / "reward.safetensors" if (path := Path(settings.reward)).is_dir() else path)[1]
    if metadata["every_min"] != settings.every_min:
        warn(f"control.reward was fitted to steps of {metadata['every_min']:g} minutes. Set control.every_min to that.")
    return metadata["answers"]
