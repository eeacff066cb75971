"""The base of the trainer that a user writes for their `DispatchAgent`."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from inspect import isroutine
from statistics import fmean
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from waimai.model.errors import WaimaiError
from waimai.policies.dispatch.agents.rollout import Rollout
from waimai.policies.dispatch.agents.states import CannotSave, decode, encode
from waimai.policies.rl.checks import checked_rows
from waimai.policies.rl.devices import CPU
from waimai.policies.rl.loop import Row
from waimai.policies.rl.policy_trainer import PlayEpisode, PolicyTrainer
from waimai.policies.rl.weights import Checkpoint


class PlayAgentEpisode(PlayEpisode, Protocol):
    """Also has the workers play episodes with the agent's present weights."""

    def explore(self, seeds: Sequence[int]) -> list[Rollout]:
        """Play a training episode for each seed."""

    def evaluate(self, seeds: Sequence[int]) -> list[float]:
        """Return the reward for each seed, without exploring."""


class AgentTrainer(PolicyTrainer):
    """Trains a `DispatchAgent`, whose class names a subclass of this as its `trainer`.

    A subclass implements `update`, and usually `setup`. `waimai train` plays the episodes in its workers, evaluates,
    writes checkpoints and curves, and resumes.

    A checkpoint holds the agent, and each attribute of yours whose name does not start with `_`. An attribute may be
    anything with `state_dict` and `load_state_dict`, such as an optimizer or a second network, a parameter, or a numpy
    generator, if `setup` makes it. It may also be numbers, text, tensors, arrays and rollouts, in any nesting of lists,
    tuples, deques and dicts.

    Args:
        context: The training's settings, seed, folder and device.
        policy: The agent.
        play_episode: Plays the scenario with it.

    Attributes:
        policy: Your agent, on the training's device.
    """

    _play_episode: PlayAgentEpisode

    @abstractmethod
    def update(self, rollouts: list[Rollout]) -> Mapping[str, Any] | None:
        """Update `self.policy` from the episodes that it has just played.

        Args:
            rollouts: One for each of up to `train.together` episodes, all played with the present weights.

        Returns:
            Numbers for the curves, such as `{"loss": loss}`, or None.
        """

    def learn(self, episodes: range) -> list[Row]:
        """Have the episodes played, and call `update`. Returns a row for each, with its reward.

        Args:
            episodes: The episodes' numbers, counted from 0.
        """
        rollouts = self._play_episode.explore([self.episode_seed(episode) for episode in episodes])
        rewards = [rollout.summary["reward"] for rollout in rollouts]
        figures = self._checked_figures(self.update(rollouts))
        if episodes.start == 0:
            self.get_state()  # What cannot be saved is better reported now than at the next checkpoint.
        return [{"reward": reward} | figures for reward in rewards]

    def evaluate(self) -> Row:
        """Return the mean reward of `forward` on the evaluation seeds, as `evaluation`."""
        return {"evaluation": fmean(self._play_episode.evaluate(self.evaluation_seeds()))}

    def get_weights(self) -> Mapping[str, Tensor]:
        """Return the agent's `state_dict`."""
        return self.policy.state_dict()

    def get_state(self) -> Checkpoint:
        """Return the agent, its attributes that are numbers, such as `noise`, and this trainer's own attributes."""
        tensors: dict[str, Tensor] = {}
        attributes = {}
        for name, value in {"policy": self.policy, **self._own_attributes()}.items():
            try:
                attributes[name] = encode(_state_of(value), name, tensors)
            except CannotSave as what:
                raise WaimaiError(
                    f"{type(self).__name__} keeps {what} in self.{name}, which a checkpoint cannot hold. Keep it in "
                    f"something with state_dict() and load_state_dict(), or name it self._{name} to leave it out."
                ) from None
        agent_numbers = {name: value for name, value in vars(self.policy).items() if _is_setting(name, value)}
        return Checkpoint(tensors, {"attributes": attributes, "agent": encode(agent_numbers, "agent", tensors)})

    def set_state(self, checkpoint: Checkpoint) -> None:
        """Take up what `get_state` returned.

        Args:
            checkpoint: Its tensors, which are on the CPU, and its metadata.
        """
        tensors, metadata = checkpoint
        for name, encoded in metadata["attributes"].items():
            value: Any = getattr(self, name, None)
            if hasattr(value, "load_state_dict"):
                value.load_state_dict(decode(encoded, tensors, CPU))
            elif isinstance(value, np.random.Generator):
                value.bit_generator.state = decode(encoded, tensors, CPU)
            elif _is_parameter(value):
                value.detach().copy_(decode(encoded, tensors, self.device))
            else:
                setattr(self, name, decode(encoded, tensors, self.device))
        vars(self.policy).update(decode(metadata["agent"], tensors, CPU))

    def _own_attributes(self) -> dict[str, Any]:
        """Those that the subclass has set. Functions are code, and no part of the state."""
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {name: value for name, value in public.items() if not (name in self._reserved_names or isroutine(value))}

    def _checked_figures(self, figures: Any) -> Row:
        call = f"{type(self).__name__}.update()"
        if figures is None:
            return {}
        if not isinstance(figures, Mapping):
            raise WaimaiError(f"{call} returned a {type(figures).__name__}. Return a dict such as {{'loss': loss}}.")
        [row] = checked_rows(call, [figures], range(1))
        return row


def _state_of(value: Any) -> Any:
    """What is saved of an attribute."""
    if hasattr(value, "load_state_dict"):
        return value.state_dict()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    return value.detach() if _is_parameter(value) else value


def _is_parameter(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad and value.is_leaf


def _is_setting(name: str, value: Any) -> bool:
    """Whether an agent's attribute is a number that its trainer may have changed."""
    return not name.startswith("_") and isinstance(value, int | float | np.number)
