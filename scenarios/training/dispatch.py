"""Connecting the trainers of the dispatch policies, networks and `lookahead`, to a scenario and a pool of workers."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from waimai.model.errors import WaimaiError, plugin_error
from waimai.model.memory import rare_collection
from waimai.policies.dispatch.lookahead import values
from waimai.policies.dispatch.lookahead.evolution import VARIED_SHARE, EvolutionTrainer, Trial
from waimai.policies.dispatch.neural.features import Frame
from waimai.policies.dispatch.neural.loading import NetworkSpec, plan_network
from waimai.policies.dispatch.neural.policy import Actor
from waimai.policies.dispatch.neural.trainer import NetworkTrainer
from waimai.policies.dispatch.neural.worker import RolloutWorker, WorkerMethod, to_device
from waimai.policies.dispatch.rule import PricedMatcher
from waimai.policies.plugins import source_hash
from waimai.policies.registry import find_entry, load_policy
from waimai.policies.rl.devices import CPU, no_onednn, torch_threads
from waimai.policies.rl.trainer import BaseTrainer
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.execution.bundles import relocated
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.factory import TrainerFactory, Variation, Weights, relative_reference


class NetworkTrainerFactory(TrainerFactory):
    """Trains `attention`, or any network with `score` and `price`."""

    advice = "Train longer, or set train.warm_episodes"
    batches_on_gpu = True
    uses_offer_rewards = True

    def make_trainer(self, weights: Weights, folder: Path, device: torch.device, pool: Pool) -> BaseTrainer:
        loaded = self.loaded
        spec = self._plan_network(weights)
        loaded.hashes["policy"] = source_hash(spec.network_class)
        actor = spec.actor(device, loaded.scenario.seed)
        if actor.frame is None:
            actor.frame = Frame.of(loaded.episode(0).roster())
        runner = TaskRunner(pool, [loaded], spec.name)
        local_worker = _make_worker(loaded, actor)

        def run_tasks(method: WorkerMethod, tasks: Sequence[Any]) -> list[Any]:
            """A GPU takes the episodes together. On CPUs each is played alone, so any workers give one result."""
            if pool.workers is None and device != CPU:
                return method(local_worker, tasks)
            if pool.workers is None:
                return [_run_alone(local_worker, method, task) for task in tasks]
            tensors = {name: tensor.detach().cpu() for name, tensor in actor.network.state_dict().items()}
            current = replace(spec, network_class=None, frame=actor.frame, weights=tensors)
            results = runner.all(_run_in_worker, [(loaded, current, method, task) for task in tasks])
            return to_device(results, device)

        metadata = {"network": relative_reference(spec.name, folder), "keys": spec.keys, "version": version("waimai")}
        return NetworkTrainer(self.context(folder, metadata, actor.device), actor, run_tasks)

    def variation(self) -> Variation:
        return Variation(demand_share=1, mix_share=1)

    def _plan_network(self, weights: Weights) -> NetworkSpec:
        scenario = self.loaded.scenario
        entry = self.loaded.entry
        keys = {key: value for key, value in scenario.policy_keys.items() if key not in ("weights", "device")}
        if entry.weights:
            return plan_network(entry.name, None, keys, str(weights or entry.name))
        return plan_network(entry.name, entry.load_factory(), keys, str(weights) if weights else None)


def _make_worker(loaded: LoadedScenario, actor: Actor) -> RolloutWorker:
    scenario = loaded.scenario
    teacher_keys = dict(scenario.train.teacher)
    teacher_name = teacher_keys.pop("name", "myopic")
    make_teacher: Any = load_policy(teacher_name, scenario.keys_for(teacher_name, teacher_keys)).make
    if not isinstance(make_teacher(), PricedMatcher):
        raise WaimaiError(
            f"train.teacher: {teacher_name} does not score pairs. Name a matcher, such as myopic or holding."
        )
    return RolloutWorker(actor, loaded.episode, make_teacher, scenario.train, scenario.seed)


def _run_alone(worker: RolloutWorker, method: WorkerMethod, task: Any) -> Any:
    with torch_threads(1), no_onednn(), rare_collection():
        return method(worker, [task])[0]


def _run_in_worker(loaded: LoadedScenario, spec: NetworkSpec, method: WorkerMethod, task: Any) -> Any:
    """Build the network again from its name, since a class that was read from a file cannot be sent."""
    network_class = loaded.policy_class or find_entry(relocated(spec.name)).load_factory()
    with plugin_error(f"Training {loaded.scenario.policy_name}"):
        actor = replace(spec, network_class=network_class, keys=relocated(spec.keys)).actor(CPU, seed=0)
        return _run_alone(_make_worker(loaded, actor), method, task)


class LookaheadTrainerFactory(TrainerFactory):
    """Trains `lookahead`, from weights of 0 unless it is given others."""

    def make_trainer(self, weights: Weights, folder: Path, device: torch.device, pool: Pool) -> BaseTrainer:
        scenario = self.loaded.scenario
        weights = weights or self.loaded.entry.weights
        start = values.load(values.locate(weights)) if weights else values.zero_weights()
        if scenario.train.warm_episodes:
            raise WaimaiError("lookahead has no warm start. Leave out train.warm_episodes.")
        # Each trial brings its own weights, so the policy is made without its trained ones.
        without = [*scenario.policy_keys.get("without", ()), "training"]
        untrained = LoadedScenario(load_scenario(scenario, {"policy.without": without}))
        runner = TaskRunner(pool, [untrained])

        def play(trials: Sequence[Trial]) -> list[tuple[float, float]]:
            return runner.all(_play_lookahead, [(untrained, trial) for trial in trials])

        metadata = {"network": values.NAME, "version": version("waimai")}
        return EvolutionTrainer(self.context(folder, metadata, device), start, play)

    def variation(self) -> Variation:
        choice = self.loaded.scenario.choice
        # A trial changes `privacy.withhold`, which counts only where nothing else says what couriers choose.
        mix_share = 0 if choice.weights or choice.mixes else VARIED_SHARE
        return Variation(VARIED_SHARE, mix_share, mix="a random share of those at work withholds")


def play_trial(loaded: LoadedScenario, trial: Trial, policy: Any) -> tuple[float, float]:
    """Play an evolution strategy's trial with `policy`. Returns the reward, and all the costs that went into it."""
    if trial.withhold is not None:
        share_at_work = 1 - loaded.scenario.privacy.stay_home
        loaded = loaded.varied("privacy", withhold=trial.withhold * share_at_work)
    with rare_collection():
        model = loaded.episode(trial.seed, trial.orders_per_hour, policy)
        while model.running:
            model.step()
    entries = model.ledger.entries()
    amounts = entries["amount"][entries["scored"]] if trial.evaluates else entries["amount"]
    return float(amounts.sum()), float(-amounts[amounts < 0].sum())


def _play_lookahead(loaded: LoadedScenario, trial: Trial) -> tuple[float, float]:
    policy: Any = loaded.factory.make()
    policy.planner.set_weights(trial.weights)
    return play_trial(loaded, trial, policy)
