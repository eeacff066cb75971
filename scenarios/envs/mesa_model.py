"""A scenario as a model that Mesa's own tools can make, step and read."""

from collections.abc import Iterable
from typing import Any

import mesa
import numpy as np

from waimai.model.core import model
from waimai.model.market.decisions import Move, Offer
from waimai.model.metrics.history import GAUGES, History
from waimai.scenarios.config.loader import Overrides, Source, parse_overrides
from waimai.scenarios.loading.scenario import PolicyName, prepare_scenario


class Model(model.Model):
    """The Mesa model of a scenario, before its first round. Its `datacollector` gets a row after each.

    Further keywords are settings, such as `seed` or "couriers.count", so that `mesa.batch_run` can vary any of them.
    `rng` is Mesa's name for the seed.
    """

    def __init__(
        self,
        scenario: Source,
        policy: PolicyName = None,
        *,
        rng: int | None = None,
        settings: Overrides = None,
        **more: Any,
    ) -> None:
        loaded = prepare_scenario(scenario, policy, rng, dict(parse_overrides(settings)) | more)
        loaded.provenance()
        super().__init__(*loaded.arguments(loaded.scenario.seed, None, loaded.factory.make()))
        loaded.let_choose(self)
        self._gauges = dict.fromkeys(GAUGES, 0.0)
        self.datacollector = mesa.DataCollector({name: [self._gauges.get, [name]] for name in GAUGES})

    def apply(self, decisions: Iterable[Offer | Move]) -> None:
        super().apply(decisions)
        history = History.of_model(self)
        gauges = history.gauges(np.array([self.minute if self.running else history.last_min]))
        self._gauges.update({name: values.item() for name, values in gauges.items()})
        self.datacollector.collect(self)


def make_model(
    scenario: Source, policy: PolicyName = None, *, seed: int | None = None, settings: Overrides = None
) -> Model:
    """The Mesa model of a scenario, before its first round, to step or to drive yourself."""
    return Model(scenario, policy, rng=seed, settings=settings)
