"""Connecting the trainer of `value-planner` to a scenario, or to a set of Grubhub instances."""

from functools import partial
from glob import glob
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import torch

from waimai.model.errors import WaimaiError
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.market import Market
from waimai.model.streams import stream
from waimai.policies.dispatch.rule import PricedPlanner
from waimai.policies.dispatch.value_planner.network import NAME, TerminalValueNetwork, load_network, locate
from waimai.policies.dispatch.value_planner.returns import examples_of
from waimai.policies.dispatch.value_planner.trainer import Episode, Played, ValuePlannerTrainer
from waimai.policies.dispatch.value_planner.virtual import VirtualCouriers
from waimai.policies.registry import load_policy
from waimai.policies.rl.queries import Asking
from waimai.policies.rl.trainer import BaseTrainer
from waimai.scenarios.config.differences import changed_settings
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.data.grubhub import is_instance
from waimai.scenarios.execution.bundles import relocated
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.factory import TrainerFactory, Variation, Weights
from waimai.scenarios.training.player import EpisodePlayer

MOST_ABSENT = 0.35  # Values matter most when couriers are short, which a full fleet seldom is.


class ValuePlannerTrainerFactory(TrainerFactory):
    """Trains `value-planner`, from random weights unless it is given others."""

    uses_instances = True
    own_settings = ("batch", "rate", "instances")

    def make_trainer(self, weights: Weights, folder: Path, device: torch.device, pool: Pool) -> BaseTrainer:
        scenario = self.loaded.scenario
        if scenario.train.warm_episodes:
            raise WaimaiError(f"{NAME} has no warm start. Leave out train.warm_episodes.")
        weights = weights or self.loaded.entry.weights
        network = load_network(locate(weights)) if weights else TerminalValueNetwork(scenario.seed)
        keys = self.loaded.entry.with_trained_keys(scenario.policy_keys)
        keys = {key: value for key, value in keys.items() if key not in ("weights", "trained")}

        instances = find_instances(scenario)
        self.player = EpisodePlayer(self.loaded, pool, device, files=instances)
        play = partial(self.player.play, partial(play_episode, keys))
        metadata = {"network": NAME, "keys": keys, "version": version("waimai")}
        return ValuePlannerTrainer(self.context(folder, metadata, device), network, play, instances)

    def evaluates_score(self) -> bool:
        return not self.loaded.scenario.train.instances

    def variation(self) -> Variation:
        scenario = self.loaded.scenario
        count = len(find_instances(scenario))
        return Variation(
            mix_share=float(_thins_fleet(scenario)),
            mix=f"a random share of those at work, up to {MOST_ABSENT:.0%}, stays home",
            others=f"by turns, and in evaluations too, the {count} instances of train.instances" if count else "",
        )


def find_instances(scenario: Scenario) -> list[str]:
    """The folders that `train.instances` names. One that two patterns match is listed twice."""
    if scenario.train.instances and not scenario.map.instance:
        raise WaimaiError("train.instances needs a Grubhub instance as the scenario. Name one, or leave it out.")
    folders = []
    for pattern in scenario.train.instances:
        matches = sorted(path for path in glob(pattern) if is_instance(Path(path)))  # noqa: PTH207  # It is absolute.
        if not matches:
            raise WaimaiError(f"train.instances: {pattern} matches no instance. Name folders that hold orders.txt.")
        folders += matches
    return folders


def play_episode(keys: dict[str, Any], loaded: LoadedScenario, episode: Episode) -> Asking[Played]:
    """Play one episode under the planner with these keys. Whoever answers its queries has the weights."""
    has_absences = episode.learns and _thins_fleet(loaded.scenario)  # Another instance has its own `[train]` table.
    if episode.instance:
        loaded = LoadedScenario(_on_instance(loaded.scenario, relocated(episode.instance)), with_policy=False)
    if has_absences:
        loaded = _with_absences(loaded, MOST_ABSENT * stream(episode.seed, "absences").random())
    policy: Any = load_policy(NAME, keys | {"trained": False}).make()
    policy.reset()
    model = loaded.episode(episode.seed)
    virtual = VirtualCouriers(stream(episode.seed, "virtual couriers"))
    while model.running:
        market = model.observe()
        planned = yield from policy.planner.plan_round(market)
        if planned and episode.learns:
            yield from virtual.follow(market, planned)
        decided = _Decided(planned.decisions if planned else [])
        model.apply(PricedPlanner(decided, policy.pricer).dispatch(market))
    return Played(model.ledger.reward(), examples_of(virtual, model))


class _Decided(NamedTuple):
    """A planner whose decisions for the round are already made, and have only to be priced."""

    decisions: list[Offer | Move]

    def propose(self, market: Market) -> list[Offer | Move]:
        return self.decisions


def _thins_fleet(scenario: Scenario) -> bool:
    """`privacy.stay_home` counts only where nothing else says what couriers choose."""
    return scenario.train.mixes and not (scenario.choice.weights or scenario.choice.mixes)


def _with_absences(loaded: LoadedScenario, absent_share: float) -> LoadedScenario:
    """The scenario in which this share of those who would have worked stay home."""
    privacy = loaded.scenario.privacy
    stay_home = privacy.stay_home + absent_share * (1 - privacy.stay_home)
    return loaded.varied("privacy", stay_home=stay_home, withhold=privacy.withhold * (1 - absent_share))


def _on_instance(scenario: Scenario, folder: str) -> Scenario:
    """Another instance's scenario, with whatever the user changed in the world of this one."""
    changes = {}
    for key, change in changed_settings(load_scenario(str(scenario.map.instance)), scenario).items():
        table = key.split(".")[0]
        if table not in ("map", "policy", "presets", "train") and change.now is not None:
            changes[key] = change.now
    return load_scenario(folder, changes)
