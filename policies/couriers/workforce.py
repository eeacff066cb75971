"""What couriers know when they choose whether to share, withhold or stay home, and what each choice brought them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints, ReadOnly
from waimai.model.core.fleet import Choice, allowed_choices
from waimai.model.core.model import Model
from waimai.model.errors import WaimaiError, plugin_error
from waimai.model.market.market import Market
from waimai.model.metrics.accounts import online_spans, pay_by_the_minute
from waimai.model.streams import stream
from waimai.policies.couriers.settings import ChoiceConfig


@dataclass(frozen=True, eq=False)
class Workforce(ReadOnly):
    """A row for each courier. Options are numbered 0 to share, 1 to withhold and 2 to stay home.

    `outside` is what staying home brings for the whole `shift_min`, and `decile` runs from 0 to 9. `roster` is the
    market before the first round, as if all shared.
    """

    reservation: Floats
    decile: Ints
    shift_start_min: Floats
    shift_min: Floats
    outside: Floats
    allowed: Bools
    roster: Market

    def __len__(self) -> int:
        return len(self.reservation)


class Chooser(Protocol):
    """One that learns also has `learn(workforce, choice, earnings, progress, rng)`, `state()` and `load_state()`."""

    def choose(self, workforce: Workforce, rng: np.random.Generator) -> Ints:
        """An option for each courier."""


def workforce_of(model: Model, settings: ChoiceConfig) -> Workforce:
    config, fleet, options = model.config, model.fleet, np.arange(len(Choice))
    shift_min = np.maximum(np.minimum(fleet.shift_end_min, config.end_min) - fleet.shift_start_min, 0)
    luck = stream(config.seed, "outside").uniform(-1, 1, len(fleet))
    return Workforce(
        reservation=fleet.reservation.copy(),
        decile=np.digitize(fleet.reservation, np.linspace(*config.couriers.reservation, 11)[1:-1]),
        shift_start_min=fleet.shift_start_min.copy(),
        shift_min=shift_min,
        outside=settings.outside_per_hour * (1 + settings.outside_spread * luck) * shift_min / 60,
        allowed=allowed_choices(options, config.privacy.regime) == options,
        roster=model.roster(),
    )


def let_choose(model: Model, chooser: Chooser, settings: ChoiceConfig) -> Workforce:
    workforce, name = workforce_of(model, settings), f"Choice {type(chooser).__name__}"
    with plugin_error(name):
        choice = np.asarray(chooser.choose(workforce, stream(model.config.seed, "choice")))
    if choice.shape != (len(workforce),) or not np.isin(choice, list(Choice)).all():
        raise WaimaiError(f"{name} must return 0 (share), 1 (withhold) or 2 (stay home) for each courier.")
    model.choose(choice.astype(int))
    return workforce


def earnings_of(model: Model, workforce: Workforce, settings: ChoiceConfig) -> Floats:
    """What each courier's choice brought over a finished run: all pay or its surplus, or the outside option."""
    offers, (start, end) = model.log.offers(), online_spans(model)
    gain = offers.pay
    if settings.weigh == "surplus":
        gain = gain - workforce.reservation[offers.courier] * model.config.couriers.reference_wage * offers.work_min
    for_time = sum(pay_by_the_minute(model).values()) * (end - start)
    earned = for_time + np.bincount(offers.courier, gain * offers.accepted, len(workforce))
    return np.where(model.fleet.choice == Choice.STAY_HOME, workforce.outside, earned)
