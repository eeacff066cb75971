"""The hour and the weather, which the platform knows as they come; and the luck that it never knows."""

import numpy as np
from scipy.special import ndtri

from waimai.model.arrays import Bools, Floats
from waimai.model.config.simulation import SimulationConfig
from waimai.model.streams import keyed_uniform, stream


def raining(config: SimulationConfig, minutes: Floats) -> Bools:
    if isinstance(rain := config.conditions.rain, bool):
        return np.full(np.shape(minutes), rain)
    wet = np.zeros(np.shape(minutes), bool)
    for spell in rain:
        wet |= (config.minute_of(spell.start) <= minutes) & (minutes < config.minute_of(spell.end))
    return wet


def speed_factor(config: SimulationConfig, minute: float) -> float:
    """What the hour and the rain do to everybody's speed."""
    conditions = config.conditions
    hourly = (
        conditions.speed_by_hour[int((minute - config.minute_of("0:00")) // 60 % 24)]
        if conditions.speed_by_hour
        else 1.0
    )
    return hourly * conditions.rain_speed if conditions.rain and raining(config, np.array(minute)) else hourly


def noise(sigma: float, uniform: Floats) -> Floats:
    """A log-normal factor on a time, of mean 1."""
    return np.exp(sigma * ndtri(uniform) - sigma**2 / 2)


class Traffic:
    """How quickly each leg is really ridden. It is false where that is always the courier's own speed."""

    def __init__(self, config: SimulationConfig) -> None:
        self.config, self.key = config, stream(config.seed, "traffic").integers(2**62)

    def __bool__(self) -> bool:
        conditions = self.config.conditions
        return bool(conditions.riding_sigma or conditions.speed_by_hour or conditions.rain)

    def factor(self, courier: int, target: int, minute: float) -> float:
        """A courier's luck on the way to one place, in one quarter of an hour, is the same under every policy."""
        sigma = self.config.conditions.riding_sigma
        slowed = noise(sigma, keyed_uniform(self.key, courier, target, int(minute // 15))).item() if sigma else 1.0
        return speed_factor(self.config, minute) / slowed


def cancellations(config: SimulationConfig, placed_min: Floats) -> Floats:
    """When each customer would cancel; for most, never."""
    conditions, draws = config.conditions, stream(config.seed, "cancellations").random((len(placed_min), 2))
    patience_min = -conditions.cancel_after_min * np.log1p(-draws[:, 1])
    return np.where(draws[:, 0] < conditions.cancel_share, placed_min + patience_min, np.inf)


def early_ends(config: SimulationConfig, start_min: Floats, end_min: Floats) -> Floats:
    """When each shift really ends."""
    draws = stream(config.seed, "leaving").random((len(start_min), 2))
    early = start_min + draws[:, 1] * np.maximum(np.minimum(end_min, config.end_min) - start_min, 0)
    return np.where(draws[:, 0] < config.conditions.leave_early_share, early, end_min)
