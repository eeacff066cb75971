"""Training the pricer of a matcher or a planner that has nothing to learn itself."""

from functools import partial
from importlib.metadata import version
from inspect import isclass
from pathlib import Path
from typing import Any, NamedTuple

import torch

from waimai.model.errors import WaimaiError, plugin_error
from waimai.policies.dispatch.pairing import find_pricer
from waimai.policies.dispatch.pricing.loading import CLASS_KEY, UNTRAINED, load_network
from waimai.policies.dispatch.pricing.pricer import Learned
from waimai.policies.dispatch.pricing.trainer import PricingEpisode, PricingTask, PricingTrainer, play_episode
from waimai.policies.plugins import anchor, keys_of
from waimai.policies.registry import BEST_RULE, PolicyEntry, PolicyKind, find_entry, find_rule, load_policy
from waimai.policies.rl.devices import torch_seed
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.rl.policy_trainer import PolicyTrainer
from waimai.policies.rl.queries import Asking
from waimai.policies.rl.trainer import BaseTrainer
from waimai.policies.rl.worlds import WITHHOLDING_SHARE
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.factory import TrainerFactory, Variation, Weights, drawn_episode, relative_reference
from waimai.scenarios.training.player import EpisodePlayer
from waimai.scenarios.training.plugins import PluginTrainerFactory
from waimai.scenarios.training.policy_episodes import PolicyEpisodes

WEIGHTS_KEY = "pricer_weights"


class PricedRule(NamedTuple):
    """A matcher or a planner with its pricer.

    Attributes:
        entry: The matcher's entry. For `best-rule` it is that of the rule which is run.
        keys: The keys of both.
        pricer_class: The pricer.
    """

    entry: PolicyEntry
    keys: dict[str, Any]
    pricer_class: Any

    def metadata(self, folder: Path, *without: str) -> dict[str, Any]:
        """What makes a training folder this policy, apart from the keys in `without`."""
        entry = self.entry
        reference = anchor(entry.metadata["network"], entry.weights.parent) if entry.weights else entry.name
        keys = {key: value for key, value in self.keys.items() if key not in without}
        return {"network": relative_reference(reference, folder), "keys": keys, "version": version("waimai")}


def make_pricer_factory(entry: PolicyEntry, loaded: LoadedScenario) -> TrainerFactory | None:
    """The factory that trains the pricer of the scenario's policy, or None if it has no pricer that learns."""
    rule = _find_priced_rule(entry, loaded)
    if rule is None:
        return None
    if rule.pricer_class is Learned:
        return LearnedPricerTrainerFactory(loaded, rule)
    trainer_class = find_entry(rule.pricer_class, expected=PolicyKind.PRICER).load_trainer()
    if trainer_class is None:
        return None
    if not (isclass(trainer_class) and issubclass(trainer_class, PolicyTrainer)):
        name = rule.pricer_class.__name__
        raise WaimaiError(f"The trainer of {name} must be a subclass of waimai.PolicyTrainer. See docs/pricing.md.")
    return PluginPricerTrainerFactory(loaded, rule, trainer_class)


def _find_priced_rule(entry: PolicyEntry, loaded: LoadedScenario) -> PricedRule | None:
    if entry.kind is not PolicyKind.MATCHER:
        return None
    keys = entry.with_trained_keys(loaded.scenario.policy_keys)
    if entry.name == BEST_RULE:
        entry, keys = find_rule(keys)
    pricer_class = find_pricer(entry.load_factory(), keys) if entry.kind is PolicyKind.MATCHER else None
    return PricedRule(entry, keys, pricer_class) if pricer_class else None


class LearnedPricerTrainerFactory(TrainerFactory):
    """Trains the network of the pricer `learned`, from untrained weights unless it is given others.

    Args:
        loaded: The scenario.
        rule: Its policy.

    Attributes:
        player: What plays the scenario itself, once the trainer is made.
    """

    weights_key = WEIGHTS_KEY
    own_settings = ("batch", "rate", "schedule", "decay", "decay_every", "ramp_share", "pricer_variants")

    def __init__(self, loaded: LoadedScenario, rule: PricedRule) -> None:
        super().__init__(loaded)
        self.rule = rule

    def folder_words(self) -> list[str]:
        return [*super().folder_words(), "pricer"]

    def default_weights(self) -> Weights:
        return self.rule.keys.get(WEIGHTS_KEY)

    def prepare(self, start_from: Weights) -> None:
        super().prepare(start_from)
        if self.loaded.scenario.train.warm_episodes:
            raise WaimaiError("The pricer learned has no warm start. Leave out train.warm_episodes.")

    def make_trainer(self, weights: Weights, folder: Path, device: torch.device, pool: Pool) -> BaseTrainer:
        scenario = self.loaded.scenario
        start = load_network(weights or UNTRAINED, self.rule.keys.get(CLASS_KEY), scenario.seed)
        metadata = self.rule.metadata(folder, WEIGHTS_KEY, CLASS_KEY) | {"weights_key": WEIGHTS_KEY}
        # Episodes ask the trainer's network. Their pricer's own serves only to import a user's class in a worker.
        untrained = {f"policy.{WEIGHTS_KEY}": UNTRAINED}
        if start.reference:
            metadata[CLASS_KEY] = relative_reference(start.reference, folder)
            untrained[f"policy.{CLASS_KEY}"] = start.reference

        worlds = [self._load_world(variant, untrained) for variant in [{}, *scenario.train.pricer_variants]]
        self.loaded.hashes |= worlds[0].factory.hashes
        players = [EpisodePlayer(world, pool, device) for world in worlds]
        self.player = players[0]
        plays = [partial(player.play, _episode) for player in players]
        return PricingTrainer(self.context(folder, metadata, device), start.network, plays)

    def variation(self) -> Variation:
        scenario = self.loaded.scenario
        variant_count = len(scenario.train.pricer_variants)
        # An episode changes `privacy.withhold`, which counts only where nothing else says what couriers choose.
        mix_share = 0 if scenario.choice.weights or scenario.choice.mixes else WITHHOLDING_SHARE
        turns = f"by turns with {variant_count} more from train.pricer_variants, each at its own demand"
        mix = "a random share of those at work withholds"
        return Variation(demand_share=1, mix_share=mix_share, mix=mix, others=turns if variant_count else "")

    def _load_world(self, variant: dict[str, Any], policy_settings: dict[str, Any]) -> LoadedScenario:
        """The scenario with a variant's settings, or the other scenario that it names, under the same policy."""
        scenario = self.loaded.scenario
        settings = dict(variant)
        source = settings.pop("scenario", scenario)
        own_keys = {f"policy.{key}": value for key, value in scenario.policy.items() if key != "name"}
        try:
            varied = load_scenario(source, own_keys | settings | policy_settings, policy=scenario.policy_name)
        except WaimaiError as error:
            raise WaimaiError(f"train.pricer_variants: {error}") from None
        return LoadedScenario(varied, self.loaded.policy_class)


def _episode(loaded: LoadedScenario, task: PricingTask) -> Asking[PricingEpisode]:
    policy: Any = loaded.factory.make()
    return (yield from play_episode(drawn_episode(loaded, task.seed, task.world), policy, task))


class PluginPricerTrainerFactory(PluginTrainerFactory):
    """Trains a user's pricer with the `PolicyTrainer` that it names. That trainer's `policy` is the pricer.

    Args:
        loaded: The scenario.
        rule: Its policy.
        trainer_class: The trainer.
    """

    def __init__(self, loaded: LoadedScenario, rule: PricedRule, trainer_class: type[PolicyTrainer]) -> None:
        super().__init__(loaded, rule.entry, trainer_class)
        self.rule = rule

    def folder_words(self) -> list[str]:
        return [*super().folder_words(), "pricer"]

    def default_weights(self) -> Weights:
        return self.rule.keys.get("weights")

    def check_policy_class(self) -> None:
        pricer_class = self.rule.pricer_class
        if "weights" not in (keys_of(pricer_class) or ()):
            raise WaimaiError(
                f"{pricer_class.__name__} could not be run with what it learns. Give its constructor the argument "
                "`weights=None`, which is the path of a safetensors file."
            )

    def make_trainer(self, weights: Weights, folder: Path, device: torch.device, pool: Pool) -> BaseTrainer:
        context = self.context(folder, self.rule.metadata(folder, "weights"), device)
        weights_key = {"weights": str(best_weights_path(weights))} if weights else {}
        # Loaded with its policy, so that a worker has imported the pricer's file before it is sent a copy.
        with_policy = LoadedScenario(self.loaded.scenario, self.loaded.policy_class)
        self.loaded.hashes |= with_policy.factory.hashes
        with torch_seed(self.loaded.scenario.seed):  # It decides any fresh weights.
            dispatcher: Any = load_policy(self.entry, self.rule.keys | weights_key).make()
            episodes = PolicyEpisodes(with_policy, pool, dispatcher, dispatcher.pricer)
            with plugin_error(f"Trainer {self.trainer_class.__name__}, on being built,"):
                return self.trainer_class(context, dispatcher.pricer, episodes)
