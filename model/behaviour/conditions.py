"""The hour and the weather, which the platform knows as they come; and the noise in riding, which it never knows."""

import numpy as np
from scipy.special import ndtri

from waimai.model.arrays import Bools, Floats
from waimai.model.config.simulation import SimulationConfig
from waimai.model.streams import one_keyed_uniform, stream

TRAFFIC_SPELL_MIN = 15  # For so long, the way to one place is equally slow for a courier.


def raining(config: SimulationConfig, minutes: Floats) -> Bools:
    """Whether it rains at each of these minutes on the run's clock."""
    rain = config.conditions.rain
    if isinstance(rain, bool):
        return np.full(np.shape(minutes), rain)
    wet = np.zeros(np.shape(minutes), bool)
    for spell in rain:
        wet |= (config.minute_of(spell.start) <= minutes) & (minutes < config.minute_of(spell.end))
    return wet


def speed_factor(config: SimulationConfig, minute: float) -> float:
    """What the hour and the rain do to everybody's speed."""
    conditions = config.conditions
    factor = 1.0
    if conditions.speed_by_hour:
        hour = int((minute - config.minute_of("0:00")) // 60 % 24)
        factor = conditions.speed_by_hour[hour]
    if conditions.rain and raining(config, np.array(minute)):
        factor *= conditions.rain_speed
    return factor


def noise(sigma: float, uniform: Floats | float) -> Floats:
    """A log-normal factor on a time, of mean 1."""
    return np.exp(sigma * ndtri(uniform) - sigma**2 / 2)


class Traffic:
    """How quickly each leg is really ridden. It is false where that is always the courier's own speed."""

    def __init__(self, config: SimulationConfig) -> None:
        self.config = config
        self.key = int(stream(config.seed, "traffic").integers(2**62))

    def __bool__(self) -> bool:
        conditions = self.config.conditions
        return bool(conditions.riding_sigma or conditions.speed_by_hour or conditions.rain)

    def factor(self, courier: int, target: int, minute: float) -> float:
        """The factor on a courier's speed for a leg that starts at `minute`. It is the same under every policy."""
        factor = speed_factor(self.config, minute)
        sigma = self.config.conditions.riding_sigma
        if not sigma:
            return factor
        uniform = one_keyed_uniform(self.key, courier, target, int(minute // TRAFFIC_SPELL_MIN))
        return factor / float(noise(sigma, uniform))
