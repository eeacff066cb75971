"""A branching dueling double DQN (Tavakoli, Pardo and Kormushev, 2018): one value, and a branch for each lever."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waimai.policies.dispatch.neural.updates import follow
from waimai.policies.zones.experience import Label, Memory, Steps, ZoneAgent
from waimai.policies.zones.settings import ControlConfig

LEAST_EPSILON, TARGET_STEP = 0.1, 0.01


class Branching(nn.Module):
    def __init__(self, inputs: int, branches: int, levels: int, width: int) -> None:
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.value, self.advantage, self.levels = nn.Linear(width, 1), nn.Linear(width, branches * levels), levels

    def forward(self, seen: Tensor) -> Tensor:
        """[row, branch, level]."""
        hidden = self.trunk(seen)
        advantage = self.advantage(hidden).unflatten(1, (-1, self.levels))
        return self.value(hidden)[:, :, None] + advantage - advantage.mean(dim=2, keepdim=True)


@torch.no_grad()
def double_target(online: nn.Module, target: nn.Module, steps: Steps, reward: Tensor, discount: float) -> Tensor:
    """One network picks each branch's next level, and the other values it. All branches share their mean."""
    later = target(steps.after).gather(2, online(steps.after).argmax(dim=2, keepdim=True)).mean(dim=(1, 2))
    return reward + discount * (1 - steps.last) * later


class Dqn(ZoneAgent):
    def __init__(self, inputs: int, outputs: int, settings: ControlConfig, device: torch.device) -> None:
        self.settings = settings
        self.online, self.target = (Branching(inputs, outputs, settings.levels, settings.width) for _ in range(2))
        self.target.load_state_dict(self.online.state_dict())
        self.network = nn.ModuleDict({"online": self.online, "target": self.target.requires_grad_(False)}).to(device)
        self.optimisers = [torch.optim.Adam(self.online.parameters(), settings.rate)]

    @torch.no_grad()
    def act(self, seen: Tensor, rng: np.random.Generator | None, progress: float) -> Tensor:
        level = self.online(seen).argmax(dim=2)
        if rng:
            whim = rng.random(level.shape) < max(1 - progress / self.settings.explore_share, LEAST_EPSILON)
            level = torch.from_numpy(
                np.where(whim, rng.integers(self.settings.levels, size=level.shape), level.numpy())
            )
        return 2 * level / (self.settings.levels - 1) - 1

    def learn(
        self, fresh: Steps, memory: Memory, label: Label, updates: int, rng: np.random.Generator
    ) -> dict[str, float]:
        memory.remember(fresh)
        losses, (optimiser,) = [], self.optimisers
        for _ in range(updates):
            steps = memory.recall(self.settings.batch, rng)
            wanted = double_target(self.online, self.target, steps, label(steps), self.settings.discount)
            level = ((steps.action + 1) / 2 * (self.settings.levels - 1)).round().long()
            taken = self.online(steps.seen).gather(2, level[:, :, None])[:, :, 0]
            loss = functional.smooth_l1_loss(taken, wanted[:, None].expand_as(taken), beta=2.0)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            follow(self.target, self.online, TARGET_STEP)
            losses.append(loss.detach())
        return {"critic_loss": torch.stack(losses).mean().item()}
