"""SAC and PPO from Stable-Baselines3 (SB3).

The networks and the updates are SB3's. waimai plays the episodes, and hands them over in SB3's buffer formats.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import Tensor, nn

from waimai.policies.zones.agent import Experience, ZoneAgent, ZoneExploration
from waimai.policies.zones.settings import ControlConfig
from waimai.policies.zones.view import MAX_FEATURE

SAC_INITIAL_ENTROPY_WEIGHT = 0.02
SAC_TARGET_ENTROPY = 0.0
SAC_TAU = 0.01

PPO_INITIAL_LOG_STD = -0.7
PPO_EPOCHS = 6
PPO_TARGET_KL = 0.03
PPO_GAE_LAMBDA = 0.7


class _Sb3Agent(ZoneAgent):
    """Holds an SB3 algorithm as `model`. `options` go to its constructor."""

    def __init__(
        self, algorithm: Any, inputs: int, outputs: int, settings: ControlConfig, device: torch.device, **options: Any
    ) -> None:
        self.settings = settings
        self._learning_rate = settings.rate
        spaces_only: Any = gymnasium.Env()  # SB3 reads its spaces, and never steps it.
        spaces_only.observation_space = gymnasium.spaces.Box(-MAX_FEATURE, MAX_FEATURE, (inputs,))
        spaces_only.action_space = gymnasium.spaces.Box(-1, 1, (outputs,))
        self.model = algorithm(
            "MlpPolicy",
            spaces_only,
            learning_rate=lambda _: self._learning_rate,
            gamma=settings.discount,
            device=device,
            **options,
        )
        self.model.set_logger(Logger(folder=None, output_formats=[]))

    def _logged(self, name: str) -> float:
        """A figure that SB3 recorded in its last update."""
        return float(self.model.logger.name_to_value[f"train/{name}"])


class SacAgent(_Sb3Agent):
    """The controller `sac`: soft actor-critic, with the weight of its entropy tuned automatically."""

    off_policy = True

    def __init__(self, inputs: int, outputs: int, settings: ControlConfig, device: torch.device) -> None:
        super().__init__(
            SAC,
            inputs,
            outputs,
            settings,
            device,
            policy_kwargs={"net_arch": [settings.width, settings.width]},
            ent_coef=f"auto_{SAC_INITIAL_ENTROPY_WEIGHT}",
            target_entropy=SAC_TARGET_ENTROPY,
            tau=SAC_TAU,
            buffer_size=1,  # `learn` replaces SB3's own buffer.
        )
        model = self.model
        self.network = nn.ModuleDict({"policy": model.policy})
        self.network.register_buffer("log_entropy_weight", model.log_ent_coef.data)
        self.optimizers = [model.actor.optimizer, model.critic.optimizer, model.ent_coef_optimizer]

    @torch.no_grad()
    def act(self, observation: Tensor, exploration: ZoneExploration | None) -> Tensor:
        mean, log_std, _ = self.model.actor.get_action_dist_params(observation)
        return _draw_action(mean, log_std.exp(), exploration).tanh()

    def learn(self, experience: Experience, gradient_steps: int, learning_rate: float) -> dict[str, float]:
        self._learning_rate = learning_rate
        self.model.replay_buffer = _ReplayAdapter(experience)
        self.model.train(gradient_steps, self.settings.batch)
        return {"critic_loss": self._logged("critic_loss"), "entropy_weight": self._logged("ent_coef")}


class PpoAgent(_Sb3Agent):
    """The controller `ppo`: proximal policy optimisation."""

    off_policy = False

    def __init__(self, inputs: int, outputs: int, settings: ControlConfig, device: torch.device) -> None:
        batch_size = max(settings.batch, 2)  # SB3 normalises the advantages within a batch.
        super().__init__(
            PPO,
            inputs,
            outputs,
            settings,
            device,
            policy_kwargs={"net_arch": [settings.width, settings.width], "log_std_init": PPO_INITIAL_LOG_STD},
            n_steps=batch_size,  # Unused, but SB3 warns unless it is a multiple of the batch.
            batch_size=batch_size,
            n_epochs=PPO_EPOCHS,
            target_kl=PPO_TARGET_KL,
        )
        self.network = self.model.policy
        self.optimizers = [self.model.policy.optimizer]

    @torch.no_grad()
    def act(self, observation: Tensor, exploration: ZoneExploration | None) -> Tensor:
        normal = self.model.policy.get_distribution(observation).distribution
        return _draw_action(normal.mean, normal.stddev, exploration)

    def learn(self, experience: Experience, gradient_steps: int, learning_rate: float) -> dict[str, float]:
        self._learning_rate = learning_rate
        self.model.rollout_buffer = self._rollout_buffer(experience)
        with _numpy_global_seed(experience.rng.integers(2**32)):
            self.model.train()
        return {"critic_loss": self._logged("value_loss"), "kl": self._logged("approx_kl")}

    @torch.no_grad()
    def _rollout_buffer(self, experience: Experience) -> RolloutBuffer:
        """The latest episodes with their advantages. To SB3, each agent of each episode is one environment."""
        model = self.model
        latest = experience.latest
        step_count, agent_count = latest.done.shape
        buffer = RolloutBuffer(
            step_count,
            model.observation_space,
            model.action_space,
            model.device,
            gae_lambda=PPO_GAE_LAMBDA,
            gamma=model.gamma,
            n_envs=agent_count,
        )
        rewards = experience.reward(latest).cpu().numpy()
        for step in range(step_count):
            observation = latest.observation[step]
            action = latest.action[step]
            value, log_prob, _ = model.policy.evaluate_actions(observation, action)
            episode_start = np.full(agent_count, step == 0)
            buffer.add(observation.cpu().numpy(), action.cpu().numpy(), rewards[step], episode_start, value, log_prob)
        buffer.compute_returns_and_advantage(last_values=torch.zeros(agent_count), dones=np.ones(agent_count, bool))
        return buffer


class _ReplayAdapter:
    """Stands in for SB3's replay buffer, of which an update only calls `sample`."""

    def __init__(self, experience: Experience) -> None:
        self._experience = experience

    def sample(self, batch_size: int, env: object = None) -> ReplayBufferSamples:
        batch, rewards = self._experience.sample(batch_size)
        return ReplayBufferSamples(
            observations=batch.observation,
            actions=batch.action,
            next_observations=batch.next_observation,
            dones=batch.done[:, None],
            rewards=rewards[:, None],
        )


def _draw_action(mean: Tensor, std: Tensor, exploration: ZoneExploration | None) -> Tensor:
    """A draw from a normal distribution with the episode's own generator, or the mean if there is no exploration."""
    if exploration is None:
        return mean
    standard_normal = exploration.rng.standard_normal(mean.shape, np.float32)
    return mean + std * torch.from_numpy(standard_normal)


@contextmanager
def _numpy_global_seed(seed: Any) -> Iterator[None]:
    """Seed numpy's global generator, with which SB3 shuffles its batches, and then give the caller's state back."""
    callers_state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(callers_state)  # noqa: NPY002
