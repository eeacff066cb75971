"""SAC and PPO from Stable-Baselines3. Their networks and updates are its own; the episodes are waimai's."""

from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import Tensor, nn

from waimai.policies.zones.experience import Label, Memory, Steps, ZoneAgent
from waimai.policies.zones.settings import ControlConfig

FIRST_ENTROPY_WEIGHT, FIRST_LOG_DEVIATION = 0.02, -0.7


class _Stable(ZoneAgent):
    def build(
        self, kind: Any, inputs: int, outputs: int, settings: ControlConfig, device: torch.device, **more: Any
    ) -> None:
        shapes: Any = gymnasium.Env()
        shapes.observation_space = gymnasium.spaces.Box(-5, 5, (inputs,))
        shapes.action_space = gymnasium.spaces.Box(-1, 1, (outputs,))
        self.settings, self.rate = settings, settings.rate
        self.model = kind("MlpPolicy", shapes, lambda _: self.rate, gamma=settings.discount, device=device, **more)
        self.model.set_logger(Logger(None, []))

    def set_rate(self, rate: float) -> None:
        self.rate = rate

    def losses(self, **names: str) -> dict[str, float]:
        return {ours: float(self.model.logger.name_to_value[f"train/{theirs}"]) for ours, theirs in names.items()}


def _drawn(mean: Tensor, deviation: Tensor, rng: np.random.Generator | None) -> Tensor:
    return mean + deviation * torch.from_numpy(rng.standard_normal(mean.shape, np.float32)) if rng else mean


class Sac(_Stable):
    def __init__(self, inputs: int, outputs: int, settings: ControlConfig, device: torch.device) -> None:
        more = {"ent_coef": f"auto_{FIRST_ENTROPY_WEIGHT}", "buffer_size": 1, "tau": 0.01, "target_entropy": 0.0}
        self.build(SAC, inputs, outputs, settings, device, policy_kwargs={"net_arch": [settings.width] * 2}, **more)
        model = self.model
        self.network = nn.ModuleDict({"policy": model.policy})
        self.network.register_buffer("log_entropy_weight", model.log_ent_coef.data)
        self.optimisers = [model.actor.optimizer, model.critic.optimizer, model.ent_coef_optimizer]

    @torch.no_grad()
    def act(self, seen: Tensor, rng: np.random.Generator | None, progress: float) -> Tensor:
        mean, log_deviation, _ = self.model.actor.get_action_dist_params(seen)
        return _drawn(mean, log_deviation.exp(), rng).tanh()

    def learn(
        self, fresh: Steps, memory: Memory, label: Label, updates: int, rng: np.random.Generator
    ) -> dict[str, float]:
        def sample(count: int, env: object = None) -> ReplayBufferSamples:
            steps = memory.recall(count, rng)
            return ReplayBufferSamples(
                steps.seen, steps.action, steps.after, steps.last[:, None], label(steps)[:, None]
            )

        memory.remember(fresh)
        self.model.replay_buffer = SimpleNamespace(sample=sample)
        self.model.train(updates, self.settings.batch)
        return self.losses(critic_loss="critic_loss", entropy_weight="ent_coef")


class Ppo(_Stable):
    def __init__(self, inputs: int, outputs: int, settings: ControlConfig, device: torch.device) -> None:
        shape = {"net_arch": [settings.width] * 2, "log_std_init": FIRST_LOG_DEVIATION}
        batch = max(settings.batch, 2)
        more = {"n_steps": batch, "batch_size": batch, "n_epochs": 6, "target_kl": 0.03}
        self.build(PPO, inputs, outputs, settings, device, policy_kwargs=shape, **more)
        self.network, self.optimisers = self.model.policy, [self.model.policy.optimizer]

    @torch.no_grad()
    def act(self, seen: Tensor, rng: np.random.Generator | None, progress: float) -> Tensor:
        law = self.model.policy.get_distribution(seen).distribution
        return _drawn(law.mean, law.stddev, rng)

    def learn(
        self, fresh: Steps, memory: Memory, label: Label, updates: int, rng: np.random.Generator
    ) -> dict[str, float]:
        model, (length, agents) = self.model, fresh.last.shape
        spaces = model.observation_space, model.action_space
        buffer = model.rollout_buffer = RolloutBuffer(length, *spaces, model.device, 0.7, model.gamma, agents)
        with torch.no_grad():
            for step, reward in enumerate(label(fresh).cpu().numpy()):
                value, log_chance, _ = model.policy.evaluate_actions(fresh.seen[step], fresh.action[step])
                seen, action = fresh.seen[step].cpu().numpy(), fresh.action[step].cpu().numpy()
                buffer.add(seen, action, reward, np.full(agents, step == 0), value, log_chance)
        buffer.compute_returns_and_advantage(torch.zeros(agents), np.ones(agents, bool))
        theirs = np.random.get_state()  # noqa: NPY002  Its batches are shuffled by numpy's global generator.
        np.random.seed(rng.integers(2**32))  # noqa: NPY002
        try:
            model.train()
        finally:
            np.random.set_state(theirs)  # noqa: NPY002
        return self.losses(critic_loss="value_loss", kl="approx_kl")
