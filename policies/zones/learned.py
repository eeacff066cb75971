"""Making an agent, and running it as a controller."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from waimai.model.errors import WaimaiError
from waimai.policies.rl.devices import CPU, torch_seed, torch_threads
from waimai.policies.zones.actions import levers_from_actions
from waimai.policies.zones.agent import ZoneAgent, ZoneExploration
from waimai.policies.zones.context import ControlContext
from waimai.policies.zones.dqn import DqnAgent
from waimai.policies.zones.view import FEATURES, Controller, Levers, ZoneView


@dataclass
class LearnedController:
    """Sets the levers by an agent's actions.

    Attributes:
        agent: Acts for the levers that `control.levers` lists.
        context: The zones, and the settings that the agent was made with.
        frozen: Sets the other levers. Without it they stay at rest.
    """

    agent: ZoneAgent
    context: ControlContext
    frozen: Controller | None

    def steer(self, view: ZoneView) -> Levers:
        return self.levers(view, self.act(self.observation(view)))

    def observation(self, view: ZoneView) -> Tensor:
        """[agent, feature]. One agent for all zones gets their features one after another."""
        features = torch.from_numpy(view.features(self.context.usual_orders))
        return features.reshape(1, -1) if self.context.settings.agents == "one" else features

    def act(self, observation: Tensor, exploration: ZoneExploration | None = None) -> Tensor:
        """[agent, action], computed on one thread so that it does not depend on the machine's cores."""
        with torch_threads(1):
            return self.agent.act(observation, exploration)

    def levers(self, view: ZoneView, action: Tensor) -> Levers:
        """The levers that the agent's actions stand for, with the frozen controller's for the rest."""
        return levers_from_actions(action.numpy(), self.context.settings, self.frozen, view)


def make_agent(
    algorithm: str,
    context: ControlContext,
    weights: dict[str, Tensor] | None = None,
    device: torch.device = CPU,
    seed: int = 0,
) -> ZoneAgent:
    """Make an agent whose networks fit the zones and the learned levers.

    Args:
        algorithm: "sac", "ppo" or "dqn".
        context: The zones and the settings.
        weights: Its networks' tensors. Without them the networks start at random.
        device: Where the networks are.
        seed: The seed of that random start.
    """
    settings = context.settings
    zones_per_agent = len(context.zones) if settings.agents == "one" else 1
    inputs = zones_per_agent * FEATURES
    outputs = zones_per_agent * len(settings.levers)
    with torch_seed(seed):
        agent = _agent_class(algorithm)(inputs, outputs, settings, device)
    if weights:
        try:
            agent.network.load_state_dict(weights)
        except RuntimeError:
            raise WaimaiError(
                f"These weights are not of {algorithm} with these settings and {len(context.zones)} zones. Use the map "
                'and [control] that they were trained with; with agents = "zones", any zones will do.'
            ) from None
    return agent


def _agent_class(algorithm: str) -> Any:
    if algorithm == "dqn":
        return DqnAgent
    try:
        from waimai.policies.zones.sb3 import PpoAgent, SacAgent
    except ImportError:
        raise WaimaiError(f"{algorithm} needs Stable-Baselines3: pip install 'waimai[learning]'") from None
    return {"sac": SacAgent, "ppo": PpoAgent}[algorithm]
