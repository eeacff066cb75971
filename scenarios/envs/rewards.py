"""From a control step's goals to its reward."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.errors import warn
from waimai.policies.rl.metadata import read_weights
from waimai.policies.zones.settings import ControlConfig, goal_weights, reward_model_path


def load_reward(settings: ControlConfig) -> Callable[[Floats], Floats]:
    """The reward as a function from [..., goal] to [...].

    It is the reward model of `control.reward`, as its file has it at this moment, or else the sum of the goals
    weighted by `control.goals`.
    """
    if not settings.reward:
        weights = np.array(goal_weights(settings.goals))
        return lambda goals: goals @ weights

    import torch

    from waimai.policies.zones.reward_model import RewardEnsemble

    ensemble = RewardEnsemble.load(Path(settings.reward))
    return lambda goals: ensemble(torch.tensor(goals, dtype=torch.float32)).numpy()


def count_answers(settings: ControlConfig) -> dict[str, int] | None:
    """How many answers of each source the reward model was fitted to, or None if there is no reward model.

    Warns if those answers were about steps of another length.
    """
    if not settings.reward:
        return None
    _, metadata = read_weights(reward_model_path(Path(settings.reward)))
    if metadata["every_min"] != settings.every_min:
        warn(f"control.reward was fitted to steps of {metadata['every_min']:g} minutes. Set control.every_min to that.")
    return metadata["answers"]


def goals_by_agent(zone_goals: Floats, local_share: float) -> Floats:
    """The goals that each zone's agent is rewarded for, as [zone, goal]. Their mean is the whole market's.

    Args:
        zone_goals: [zone, goal]: what the step did in each zone.
        local_share: The weight of the agent's own zone, which is scaled up as if all zones were like it.
    """
    market_goals = zone_goals.sum(axis=0)
    zone_count = len(zone_goals)
    return (1 - local_share) * market_goals + local_share * zone_count * zone_goals
