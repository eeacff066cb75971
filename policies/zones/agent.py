"""What a learning algorithm for zone control has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from waimai.policies.rl.buffers import ReplayBuffer
from waimai.policies.rl.optimizer import get_moments, set_moments
from waimai.policies.rl.weights import merge_groups, select_group
from waimai.policies.zones.transitions import TransitionReward, ZoneTransitions


class ZoneExploration(NamedTuple):
    """How an agent explores in a training episode.

    Attributes:
        rng: The source of its random actions.
        progress: The share of the training that is done, from 0 to 1.
    """

    rng: np.random.Generator
    progress: float


@dataclass(frozen=True)
class Experience:
    """What an agent may learn from after a batch of episodes.

    Attributes:
        latest: The batch's own transitions, as [step, agent, …].
        replay: The transitions of this and earlier batches, if the agent is `off_policy`.
        reward: Gives the rewards of any transitions.
        rng: The source of the updates' random numbers.
    """

    latest: ZoneTransitions
    replay: ReplayBuffer
    reward: TransitionReward
    rng: np.random.Generator

    def sample(self, count: int) -> tuple[ZoneTransitions, Tensor]:
        """Draw transitions from the replay buffer, with their rewards."""
        transitions = ZoneTransitions(*self.replay.sample(count, self.rng))
        return transitions, self.reward(transitions)


class ZoneAgent(ABC):
    """A learning algorithm with its networks. Where each zone has an agent, they all share this one object.

    Attributes:
        off_policy: Whether it learns from the replay buffer, and not only from the latest episodes.
        network: All of its networks. The names of their tensors are those in a weights file.
        optimizers: Their optimizers, which a checkpoint finds by their position.
    """

    off_policy: ClassVar[bool]
    network: nn.Module
    optimizers: list[torch.optim.Optimizer]

    @abstractmethod
    def act(self, observation: Tensor, exploration: ZoneExploration | None) -> Tensor:
        """From [agent, feature] to [agent, action], about -1 to 1. Without `exploration` it takes the best action."""

    @abstractmethod
    def learn(self, experience: Experience, gradient_steps: int, learning_rate: float) -> dict[str, float]:
        """Update the networks, and return the losses to log. An on-policy agent sets its own number of steps."""

    def state_dict(self) -> dict[str, Tensor]:
        """The networks and the optimizers' moments, for a checkpoint."""
        groups = {"network": self.network.state_dict()}
        for number, optimizer in enumerate(self.optimizers):
            groups[f"optimiser/{number}"] = get_moments(optimizer, separator="/")
        return merge_groups(groups)

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Take up what `state_dict` returned."""
        self.network.load_state_dict(select_group(state, "network"))
        for number, optimizer in enumerate(self.optimizers):
            set_moments(optimizer, select_group(state, f"optimiser/{number}"), separator="/")
