"""Playing the episodes that a user's `PolicyTrainer` asks for."""

import pickle
from collections.abc import Sequence
from typing import Any

import cloudpickle

from waimai.model.core.model import Model
from waimai.model.errors import WaimaiError, plugin_error
from waimai.model.market.protocols import Policy
from waimai.model.memory import rare_collection
from waimai.policies.registry import find_entry
from waimai.policies.rl.devices import torch_seed, torch_threads
from waimai.policies.rl.policy_trainer import Collect
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.scenario import LoadedScenario


class PolicyEpisodes:
    """Plays the scenario with the policy that is trained, or with copies of it in the workers.

    Args:
        loaded: The scenario.
        pool: The workers.
        dispatcher: What makes each round's offers.
        policy: The instance of the user's class, which is the dispatcher or a part of it.
    """

    def __init__(self, loaded: LoadedScenario, pool: Pool, dispatcher: Policy, policy: Any) -> None:
        self._loaded = loaded
        self._dispatcher = dispatcher
        self._policy = policy
        trainer = loaded.entry.trainer
        trainers_file = [trainer] if isinstance(trainer, str) else []
        self._runner = TaskRunner(pool, [loaded], *trainers_file)

    def __call__(self, seed: int) -> Model:
        """As `PolicyTrainer.play`."""
        return _play(self._loaded, self._dispatcher, seed)

    def play_copies(self, seeds: Sequence[int], collect: Collect) -> list[Any]:
        """As `PolicyTrainer.play_copies`."""
        try:
            pickled = cloudpickle.dumps((self._dispatcher, self._policy, collect))
        except (pickle.PicklingError, TypeError) as error:
            raise WaimaiError(
                f"play_copies() cannot send the policy and `collect` to the workers: {error}. Make `collect` a plain "
                "function that does not use the trainer, and keep open files and the like out of the policy."
            ) from error
        return self._runner.all(_play_copy, [(self._loaded, pickled, seed) for seed in seeds])


def _play(loaded: LoadedScenario, dispatcher: Policy, seed: int) -> Model:
    with rare_collection():
        model = loaded.episode(seed, policy=dispatcher)
        while model.running:
            model.step()
    return model


def _play_copy(loaded: LoadedScenario, pickled: bytes, seed: int) -> Any:
    # What a user's files define is pickled by name, so those files must have been imported.
    find_entry(loaded.scenario.policy_name, loaded.policy_class).load_trainer()
    with plugin_error(f"Training {loaded.scenario.policy_name}"), torch_seed(seed), torch_threads(1):
        dispatcher, policy, collect = pickle.loads(pickled)
        return collect(_play(loaded, dispatcher, seed), policy)
