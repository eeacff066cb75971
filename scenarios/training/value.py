"""Connecting the trainer of `value` to a scenario."""

from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from waimai.model.core.model import Model
from waimai.model.errors import WaimaiError
from waimai.model.streams import stream
from waimai.policies.dispatch.neural.mixes import draw_mix
from waimai.policies.dispatch.pricing.curves import NETWORK as PRICING_NETWORK
from waimai.policies.dispatch.pricing.loading import CLASS_KEY
from waimai.policies.dispatch.value.actor import make_actor
from waimai.policies.dispatch.value.courier_values import COURIER_NETWORK
from waimai.policies.dispatch.value.episodes import Episode, play_episode
from waimai.policies.dispatch.value.loading import NAME, ValueParts, load_trained, split_keys
from waimai.policies.dispatch.value.order_values import ORDER_NETWORK
from waimai.policies.dispatch.value.settings import ValueSettings
from waimai.policies.dispatch.value.trainer import VARIED_EVERY, ValueTask, ValueTrainer
from waimai.policies.rl.queries import Asking
from waimai.policies.rl.trainer import BaseTrainer
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.factory import TrainerFactory, Variation, Weights, relative_reference
from waimai.scenarios.training.player import EpisodePlayer

DEFAULTS = {"episodes": 60, "together": 2, "rate": 0.004, "replay": 80_000, "evaluate_every": 30}
"""Where a scenario does not set them. The defaults of `[train]` itself were chosen for `attention`."""


class ValueTrainerFactory(TrainerFactory):
    """Trains the three networks of `value`, from untrained weights unless it is given others.

    Attributes:
        player: What plays the episodes, once the trainer is made.
    """

    own_settings = ("batch", "replay", "rate", "return_lambda")
    can_overlap = True

    def default_weights(self) -> Weights:
        return super().default_weights() or self.loaded.entry.weights

    def prepare(self, start_from: Weights) -> None:
        super().prepare(start_from)
        scenario = self.loaded.scenario
        if scenario.train.warm_episodes:
            raise WaimaiError("value has no warm start. Leave out train.warm_episodes.")
        if "training" in _parts(self.loaded).settings.without:
            raise WaimaiError('policy.without has "training", so there would be nothing to learn. Leave that out.')
        unset = {key: value for key, value in DEFAULTS.items() if key not in scenario.train.model_fields_set}
        self.loaded.scenario = scenario.model_copy(update={"train": scenario.train.model_copy(update=unset)})

    def make_trainer(self, weights: Weights, folder: Path, device: torch.device, pool: Pool) -> BaseTrainer:
        loaded = self.loaded
        parts = _parts(loaded)
        parts.make_pricer()  # A mistake in its keys should not wait for a worker.
        settings, networks, pricing_class = load_trained(weights, parts.settings, loaded.scenario.seed)
        frozen = [name for name in (COURIER_NETWORK, ORDER_NETWORK) if f"{name} values" in settings.without]
        if settings.pricer_weights:
            frozen.append(PRICING_NETWORK)

        keys = loaded.entry.with_trained_keys(loaded.scenario.policy_keys)
        keys.pop("weights", None)
        if not parts.pricer_class:
            keys.pop("pricer_weights", None)  # Those are saved with the others.
        keys["lateness"] = settings.lateness
        if "pricer" in keys:
            keys["pricer"] = relative_reference(keys["pricer"], folder)
        metadata = {"network": NAME, "keys": keys, "version": version("waimai")}
        if pricing_class:
            metadata[CLASS_KEY] = relative_reference(pricing_class, folder)
        self.player = EpisodePlayer(loaded, pool, device, make_actor)
        play = partial(self.player.play, partial(_episode, settings))
        return ValueTrainer(self.context(folder, metadata, device), networks, play, frozen)

    def variation(self) -> Variation:
        return Variation(demand_share=1 / VARIED_EVERY, mix_share=1 / VARIED_EVERY)


def _parts(loaded: LoadedScenario) -> ValueParts:
    return split_keys(loaded.entry.with_trained_keys(loaded.scenario.policy_keys))


def _episode(settings: ValueSettings, loaded: LoadedScenario, task: ValueTask) -> Asking[Episode]:
    model = _varied_model(loaded, task.seed) if task.varies_world else loaded.episode(task.seed)
    exploration = stream(task.seed, "value exploration") if task.explores else None
    return (yield from play_episode(model, settings, _parts(loaded).make_pricer(), exploration))


def _varied_model(loaded: LoadedScenario, seed: int) -> Model:
    """An episode with its own level of demand, and its own mix of sharing, withholding and staying home."""
    settings = loaded.scenario.train
    rng = stream(seed, "value world")
    model = loaded.episode(seed, float(rng.uniform(*settings.orders_per_hour)) if settings.orders_per_hour else None)
    fleet = model.fleet
    if settings.mixes and len(fleet):
        model.choose(draw_mix(fleet.reservation, lambda: np.column_stack([fleet.reservation, fleet.speed]), rng))
    return model
