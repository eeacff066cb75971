"""The curves that the network's outputs stand for. Outputs of 0 give about the prior's curve.

Pricing evaluates them on numpy arrays and learning on torch tensors, so each function takes that library as `xp`.
"""

from types import ModuleType
from typing import Any, NamedTuple

from waimai.policies.dispatch.pricing.features import COLUMN, UNIT_MIN

Array = Any
"""A numpy array or a torch tensor."""

OUTPUTS = 11
LOG_OFF_RATE = 0.1  # Before learning: the hazard of logging off, for each minute of pay that an offer falls short.
REFUSAL_SHARE = 0.05  # Before learning: what a refusal costs, as a share of the job's stake.
MOST_EXPONENT = 30.0  # Beyond this an exponential is too small to matter, and slow to compute.


class AcceptanceCurve(NamedTuple):
    """The chance that one kind of courier accepts each job: a logistic curve in log wage, with an uncertain midpoint.

    Attributes:
        centre: The log wage that is accepted half of the time.
        half_width: The midpoint is uniform within this much of `centre`.
        scale: The logistic curve's scale: the inverse of its steepness.
    """

    centre: Array
    half_width: Array
    scale: Array

    def at(self, xp: ModuleType, log_wage: Array) -> Array:
        """The mean of the logistic curves, which is a difference of two softplus functions."""
        above_lowest = (log_wage - self.centre + self.half_width) / self.scale
        width = 2 * self.half_width / self.scale
        ramp = xp.minimum(above_lowest.clip(0, None), width)
        rounding = xp.log(_corner(xp, above_lowest) / _corner(xp, above_lowest - width))
        return (ramp + rounding) / width


class CurveParameters(NamedTuple):
    """All that the network says of some jobs. Each array has a value for each job.

    Attributes:
        first_share: The probability that the courier is of the first of two kinds, such as easygoing and choosy.
        first: How that kind answers.
        second: How the other does.
        log_off_slope: The hazard of logging off for each unit of log wage that an offer is well below `log_off_centre`.
        log_off_centre: The log wage below which an offer is a poor one.
        log_off_scale: How uncertain that is.
        refusal_share: What a refusal costs beyond the job's usual pay, as a share of its stake.
    """

    first_share: Array
    first: AcceptanceCurve
    second: AcceptanceCurve
    log_off_slope: Array
    log_off_centre: Array
    log_off_scale: Array
    refusal_share: Array

    def chance(self, xp: ModuleType, log_wage: Array) -> Array:
        """The probability of acceptance. It rises with the wage."""
        of_second = self.second.at(xp, log_wage)
        return (of_second + self.first_share * (self.first.at(xp, log_wage) - of_second)).clip(0, 1)

    def log_off_hazard(self, xp: ModuleType, log_wage: Array) -> Array:
        """It falls as the wage rises. The courier logs off with the probability 1 - exp(-hazard)."""
        shortfall = (self.log_off_centre - log_wage) / self.log_off_scale
        softplus = shortfall.clip(0, None) + xp.log1p(xp.exp(-abs(shortfall).clip(None, MOST_EXPONENT)))
        return self.log_off_slope * self.log_off_scale * softplus


def curve_parameters(xp: ModuleType, features: Array, outputs: Array) -> CurveParameters:
    """Apply the network's [job, `OUTPUTS`] corrections to the prior's curves, which are in the `features`."""
    log_scale = features[:, COLUMN["log_scale"]]
    log_half_width = features[:, COLUMN["log_half_width"]]
    spread = prior_spread(xp, features)
    corrections = outputs.clip(-8, 8).T

    def acceptance_curve(shift: Array, widening: Array, flattening: Array) -> AcceptanceCurve:
        scale = xp.exp(log_scale + flattening)
        # A width far below the scale changes nothing, and would be lost in rounding.
        half_width = xp.exp(log_half_width + widening) + scale / 20
        return AcceptanceCurve(features[:, COLUMN["log_midpoint"]] + spread * shift, half_width, scale)

    work_min = features[:, COLUMN["work"]] * UNIT_MIN
    log_off_rate = LOG_OFF_RATE * xp.exp(corrections[7]) * features[:, COLUMN["couriers_log_off"]]
    uncertainty = xp.exp(log_half_width)
    return CurveParameters(
        first_share=1 / (1 + xp.exp(-corrections[0])),
        # The two kinds start a little apart, or else learning could not tell them apart.
        first=acceptance_curve(corrections[1] - 0.2, corrections[2], corrections[3]),
        second=acceptance_curve(corrections[4] + 0.2, corrections[5], corrections[6]),
        log_off_slope=log_off_rate * work_min,
        log_off_centre=features[:, COLUMN["log_reservation"]] + uncertainty * corrections[8],
        log_off_scale=uncertainty / 3 * xp.exp(corrections[9]),
        refusal_share=REFUSAL_SHARE + corrections[10] / 4,
    )


def prior_spread(xp: ModuleType, features: Array) -> Array:
    """The range of log wages, either side of its midpoint, over which the prior's curve does most of its rising."""
    return xp.hypot(xp.exp(features[:, COLUMN["log_scale"]]), xp.exp(features[:, COLUMN["log_half_width"]]))


def _corner(xp: ModuleType, value: Array) -> Array:
    """The exponential of what softplus adds to a sharp corner."""
    return 1 + xp.exp(-abs(value).clip(None, MOST_EXPONENT))
