"""A brain as a controller."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from waimai.model.errors import WaimaiError
from waimai.policies.rl.devices import torch_threads
from waimai.policies.zones.dqn import Dqn
from waimai.policies.zones.experience import ZoneAgent
from waimai.policies.zones.steering import Board, Controller
from waimai.policies.zones.view import FEATURES, Levers, ZoneView, from_actions

CPU = torch.device("cpu")


def make_agent(
    algorithm: str, board: Board, weights: dict[str, Tensor] | None = None, device: torch.device = CPU, seed: int = 0
) -> ZoneAgent:
    together = len(board.zones) if board.settings.agents == "one" else 1
    arguments = together * FEATURES, together * len(board.settings.levers), board.settings, device
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if algorithm == "dqn":
            brain: ZoneAgent = Dqn(*arguments)
        else:
            try:
                from waimai.policies.zones.sb3 import Ppo, Sac
            except ImportError:
                raise WaimaiError(f"{algorithm} needs Stable-Baselines3: pip install 'waimai[learning]'") from None
            brain = (Sac if algorithm == "sac" else Ppo)(*arguments)
    try:
        brain.network.load_state_dict(weights or brain.network.state_dict())
    except RuntimeError:
        raise WaimaiError(
            f"These weights are not of {algorithm} with these settings and {len(board.zones)} zones. Use the map and "
            '[control] that they were trained with; with agents = "zones", any zones will do.'
        ) from None
    return brain


def agents_inputs(view: ZoneView, board: Board) -> Tensor:
    """[agent, feature]."""
    features = torch.from_numpy(view.features(board.usual_orders))
    return features.reshape(1, -1) if board.settings.agents == "one" else features


@dataclass
class Learned:
    brain: ZoneAgent
    board: Board
    frozen: Controller | None

    def steer(self, view: ZoneView) -> Levers:
        return self.levers(view, self.choose(agents_inputs(view, self.board)))

    def choose(self, seen: Tensor, rng: np.random.Generator | None = None, progress: float = 1.0) -> Tensor:
        with torch_threads(1):
            return self.brain.act(seen, rng, progress)

    def levers(self, view: ZoneView, action: Tensor) -> Levers:
        return from_actions(action.numpy(), self.board.settings, self.frozen, view)
