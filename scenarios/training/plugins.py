"""Connecting a user's `PolicyTrainer` to a scenario."""

from importlib.metadata import version
from inspect import isclass
from pathlib import Path
from typing import Any

import torch

from waimai.model.errors import WaimaiError, plugin_error
from waimai.policies.dispatch.agents.agent import DispatchAgent
from waimai.policies.dispatch.agents.trainer import AgentTrainer
from waimai.policies.dispatch.rule import PricedPlanner
from waimai.policies.plugins import anchor, keys_of, source_hash
from waimai.policies.registry import PolicyEntry, PolicyKind, load_policy
from waimai.policies.rl.devices import torch_seed
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.rl.policy_trainer import PolicyTrainer
from waimai.policies.rl.trainer import BaseTrainer, TrainingContext
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.factory import TrainerFactory, Weights, relative_reference
from waimai.scenarios.training.policy_episodes import PolicyEpisodes


class PluginTrainerFactory(TrainerFactory):
    """Trains a user's dispatcher or matcher with the trainer that it names.

    Args:
        loaded: The scenario.
        entry: The policy's entry.
        trainer_class: The trainer.
    """

    uses_offer_rewards = True

    def __init__(self, loaded: LoadedScenario, entry: PolicyEntry, trainer_class: type[PolicyTrainer]) -> None:
        super().__init__(loaded)
        self.entry = entry
        self.trainer_class = trainer_class

    def prepare(self, start_from: Weights) -> None:
        super().prepare(start_from)
        entry = self.entry
        if entry.kind not in (PolicyKind.DISPATCHER, PolicyKind.MATCHER):
            raise WaimaiError(
                f"{entry.name} is a {entry.kind}, and a PolicyTrainer trains only a dispatcher or a matcher. "
                "Give it a method dispatch(), or leave out its `trainer`."
            )
        self.check_policy_class()
        if start_from and not best_weights_path(start_from).is_file():
            raise WaimaiError(
                f"There are no weights at {best_weights_path(start_from)}. Give a folder written by `waimai train`, "
                "or a .safetensors file from one."
            )

    def check_policy_class(self) -> None:
        """Refuse a class that this kind of trainer cannot train."""
        entry = self.entry
        if isclass(entry.load_factory()) and issubclass(entry.load_factory(), DispatchAgent):
            raise WaimaiError(f"{entry.name} is a DispatchAgent. Make its trainer a subclass of waimai.AgentTrainer.")
        known_keys = keys_of(entry.load_factory())
        if known_keys is not None and "weights" not in known_keys:
            raise WaimaiError(
                f"{entry.name} could not be run with what it learns. Give its constructor the argument "
                "`weights=None`, which is the path of a safetensors file."
            )

    def make_trainer(self, weights: Weights, folder: Path, device: torch.device, pool: Pool) -> BaseTrainer:
        context = self.plugin_context(folder, device)
        with torch_seed(self.loaded.scenario.seed):  # It decides any fresh weights.
            dispatcher = load_policy(self.entry, self.policy_keys(weights)).make()
            policy = self._users_part(dispatcher)
            with plugin_error(f"Trainer {self.trainer_class.__name__}, on being built,"):
                return self.trainer_class(context, policy, PolicyEpisodes(self.loaded, pool, dispatcher, policy))

    def evaluates_score(self) -> bool:
        """A user's own `evaluate` may measure anything, on any seeds."""
        return self.trainer_class.evaluate in (PolicyTrainer.evaluate, AgentTrainer.evaluate)

    def plugin_context(self, folder: Path, device: torch.device) -> TrainingContext:
        """Record the hash of the policy's code, and return a context whose metadata says how to rebuild the policy."""
        self.loaded.hashes["policy"] = source_hash(self.entry.load_factory())
        metadata = {
            "network": relative_reference(self._class_reference(), folder),
            "keys": self.policy_keys(None),
            "version": version("waimai"),
        }
        return self.context(folder, metadata, device)

    def policy_keys(self, weights: Weights) -> dict[str, Any]:
        """Return the policy's keys, with the file of these weights if there are any."""
        keys = self.entry.with_trained_keys(self.loaded.scenario.policy_keys)
        keys.pop("weights", None)
        return keys | {"weights": str(best_weights_path(weights))} if weights else keys

    def _class_reference(self) -> str:
        """The reference to the policy's class, also where the policy was named by an earlier training's folder."""
        entry = self.entry
        return anchor(entry.metadata["network"], entry.weights.parent) if entry.weights else entry.name

    def _users_part(self, dispatcher: Any) -> Any:
        """The instance of the user's class. A matcher or a planner runs inside a policy that adds a pricer."""
        if self.entry.kind is PolicyKind.DISPATCHER:
            return dispatcher
        return dispatcher.planner if isinstance(dispatcher, PricedPlanner) else dispatcher.matcher
