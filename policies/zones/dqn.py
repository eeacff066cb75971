"""A branching dueling double DQN (Tavakoli, Pardo and Kormushev, 2018).

Each action has a branch of the network, which chooses among `control.levels` evenly spaced values from -1 to 1.
"""

import numpy as np
import torch
from torch import Tensor, nn

from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.schedules import exploration_rate
from waimai.policies.rl.targets import double_q_value, polyak_update, td_loss, td_target
from waimai.policies.zones.agent import Experience, ZoneAgent, ZoneExploration
from waimai.policies.zones.settings import ControlConfig
from waimai.policies.zones.transitions import ZoneTransitions

FINAL_EPSILON = 0.1
TAU = 0.01  # How far the target network moves to the online one at each gradient step.
HUBER_BETA = 2.0


class BranchingQNetwork(nn.Module):
    """One value of the state, plus an advantage for each level of each branch."""

    def __init__(self, inputs: int, branches: int, levels: int, width: int) -> None:
        super().__init__()
        self.levels = levels
        self.trunk = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.value = nn.Linear(width, 1)
        self.advantage = nn.Linear(width, branches * levels)

    def forward(self, observation: Tensor) -> Tensor:
        """From [row, feature] to Q-values as [row, branch, level]."""
        hidden = self.trunk(observation)
        advantage = self.advantage(hidden).unflatten(1, (-1, self.levels))
        return self.value(hidden)[:, :, None] + advantage - advantage.mean(dim=2, keepdim=True)


class DqnAgent(ZoneAgent):
    """The controller `dqn`. It explores ε-greedily, each branch by itself."""

    off_policy = True

    def __init__(self, inputs: int, outputs: int, settings: ControlConfig, device: torch.device) -> None:
        self.settings = settings
        self.online = BranchingQNetwork(inputs, outputs, settings.levels, settings.width)
        self.target = BranchingQNetwork(inputs, outputs, settings.levels, settings.width).requires_grad_(False)
        self.target.load_state_dict(self.online.state_dict())
        self.network = nn.ModuleDict({"online": self.online, "target": self.target}).to(device)
        self._optimizer = Optimizer(self.online.parameters(), max_grad_norm=None, fused=False)
        self.optimizers = [self._optimizer.adam]

    @torch.no_grad()
    def act(self, observation: Tensor, exploration: ZoneExploration | None) -> Tensor:
        level = self.online(observation).argmax(dim=2)
        if exploration:
            epsilon = exploration_rate(exploration.progress, self.settings.explore_share, FINAL_EPSILON)
            explores = exploration.rng.random(level.shape) < epsilon
            random_level = exploration.rng.integers(self.settings.levels, size=level.shape)
            level = torch.from_numpy(np.where(explores, random_level, level.numpy()))
        return self._action_of(level)

    def learn(self, experience: Experience, gradient_steps: int, learning_rate: float) -> dict[str, float]:
        losses = []
        for _ in range(gradient_steps):
            batch, rewards = experience.sample(self.settings.batch)
            targets = self.targets(batch, rewards)
            levels = self._level_of(batch.action)
            q_values = self.online(batch.observation)
            loss = td_loss(q_values, levels[:, :, None], targets[:, None, None], huber_beta=HUBER_BETA)
            self._optimizer.step(loss, learning_rate)
            polyak_update(self.online, self.target, TAU)
            losses.append(loss.detach())
        return {"critic_loss": torch.stack(losses).mean().item()}

    @torch.no_grad()
    def targets(self, batch: ZoneTransitions, rewards: Tensor) -> Tensor:
        """One TD target for each row, which its branches share. The next state is worth the mean of their values."""
        branch_values = double_q_value(self.online(batch.next_observation), self.target(batch.next_observation))
        discount = self.settings.discount * (1 - batch.done)
        return td_target(rewards, discount, branch_values.mean(dim=1))

    def _action_of(self, level: Tensor) -> Tensor:
        return 2 * level / (self.settings.levels - 1) - 1

    def _level_of(self, action: Tensor) -> Tensor:
        return ((action + 1) / 2 * (self.settings.levels - 1)).round().long()
