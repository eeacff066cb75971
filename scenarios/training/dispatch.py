"""Connecting the trainers of the dispatch policies, networks and `lookahead`, to a scenario and a pool of workers."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from waimai.model.errors import WaimaiError
from waimai.model.market.protocols import Policy
from waimai.model.memory import rare_collection
from waimai.policies.dispatch.attention.network import AttentionNetwork
from waimai.policies.dispatch.lookahead import values
from waimai.policies.dispatch.lookahead.evolution import VARIED_SHARE, EvolutionTrainer, Trial
from waimai.policies.dispatch.neural.actor import NETWORK, NetworkActor, scores_tables, to_device
from waimai.policies.dispatch.neural.algorithms import ATTENTION_KEYS, TRAINERS, choose_algorithm
from waimai.policies.dispatch.neural.features import Frame
from waimai.policies.dispatch.neural.loading import NetworkSpec, plan_network
from waimai.policies.dispatch.neural.observations import Observer
from waimai.policies.dispatch.neural.worker import PlayOne, RolloutWorker
from waimai.policies.plugins import source_hash
from waimai.policies.registry import load_policy
from waimai.policies.rl.queries import AnyAsking
from waimai.policies.rl.trainer import BaseTrainer
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.factory import TrainerFactory, Variation, Weights, relative_reference
from waimai.scenarios.training.player import EpisodePlayer


class NetworkTrainerFactory(TrainerFactory):
    """Trains `attention`, or any network with `score` and `price`.

    Attributes:
        player: Plays the episodes, once the trainer has been made.
    """

    advice = "Train longer, or set train.warm_episodes"
    uses_offer_rewards = True
    can_overlap = True

    def make_trainer(self, weights: Weights, folder: Path, device: torch.device, pool: Pool) -> BaseTrainer:
        loaded = self.loaded
        spec = self._plan_network(weights)
        is_attention = spec.network_class is AttentionNetwork
        algorithm = choose_algorithm(loaded.scenario.train, spec.algorithm, is_attention)
        if algorithm == "advantage" and is_attention and spec.weights is None:
            spec = self._plan_network(weights, ATTENTION_KEYS)
        _make_teacher(loaded)  # So that a mistake in it is found before any episode.
        loaded.hashes["policy"] = source_hash(spec.network_class)
        network = spec.build(device, loaded.scenario.seed)
        observer = Observer(spec.acting, spec.frame or Frame.of(loaded.episode(0).roster()), scores_tables(network))
        self.player = EpisodePlayer(loaded, pool, device, NetworkActor, files=[spec.name])

        play = partial(_play_all, self.player, network, observer, device)
        metadata = {
            "network": relative_reference(spec.name, folder),
            "keys": spec.keys,
            "algorithm": algorithm,
            "version": version("waimai"),
        }
        return TRAINERS[algorithm](self.context(folder, metadata, device), network, observer, play)

    def variation(self) -> Variation:
        return Variation(demand_share=1, mix_share=1)

    def _plan_network(self, weights: Weights, default_keys: Mapping[str, Any] | None = None) -> NetworkSpec:
        scenario = self.loaded.scenario
        entry = self.loaded.entry
        keys = dict(default_keys or {})
        keys |= {key: value for key, value in scenario.policy_keys.items() if key not in ("weights", "device")}
        if entry.weights:
            return plan_network(entry.name, None, keys, str(weights or entry.name))
        return plan_network(entry.name, entry.load_factory(), keys, str(weights) if weights else None)


def _play_all(
    player: EpisodePlayer,
    network: torch.nn.Module,
    observer: Observer,
    device: torch.device,
    play_one: PlayOne,
    tasks: Sequence[Any],
    meanwhile: Callable[[], None] | None = None,
    learn: Callable[[Any, Any], None] | None = None,
) -> list[Any]:
    """A `PlayAll`, once it has its first four arguments."""
    episode_function = partial(_play_network, observer, play_one)
    results = player.play(episode_function, tasks, {NETWORK: network}, meanwhile, learn)
    return results if learn else to_device(results, device)


def _play_network(observer: Observer, play_one: PlayOne, loaded: LoadedScenario, task: Any) -> AnyAsking[Any]:
    scenario = loaded.scenario
    worker = RolloutWorker(observer, loaded.episode, partial(_make_teacher, loaded), scenario.train, scenario.seed)
    return play_one(worker, task)


def _make_teacher(loaded: LoadedScenario) -> Policy:
    scenario = loaded.scenario
    keys = dict(scenario.train.teacher)
    name = keys.pop("name", "myopic")
    try:
        return load_policy(name, scenario.keys_for(name, keys)).make()
    except WaimaiError as error:
        raise WaimaiError(f"train.teacher: {error}") from None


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
