"""The curves of `formulas.py` in compiled code, for the search of prices. Tables are [price that is tried, job].

The loops over jobs call no library, so they run on vector instructions.
"""

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.compiled import compiled, inlined
from waimai.policies.dispatch.pricing.formulas import MOST_EXPONENT, AcceptanceCurve, CurveParameters

_SQUARINGS = 5
# The first terms of two power series, from the highest: of exp(x), and of 2 atanh(z) / z in z².
_EXP_SERIES = np.array([1 / 120, 1 / 24, 1 / 6, 1 / 2, 1, 1], np.float32)
_ATANH_SERIES = np.array([2 / 11, 2 / 9, 2 / 7, 2 / 5, 2 / 3, 2], np.float32)
# Python's own numbers would turn the arithmetic into double precision, which takes twice as long.
_ZERO, _ONE, _TWO, _MOST_EXPONENT, _SHRINKING = np.array([0, 1, 2, MOST_EXPONENT, 0.5**_SQUARINGS], np.float32)


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def evaluate_curves(chance: Floats, hazard: Floats, curves: CurveParameters, log_wage: Floats) -> None:
    """Fill in the chance of acceptance and the hazard of logging off, at each of some wages."""
    for tried in range(len(log_wage)):
        for job in range(log_wage.shape[1]):
            of_first = _acceptance(curves.first, job, log_wage[tried, job])
            of_second = _acceptance(curves.second, job, log_wage[tried, job])
            chance[tried, job] = min(max(of_second + curves.first_share[job] * (of_first - of_second), _ZERO), _ONE)
        for job in range(log_wage.shape[1]):
            shortfall = (curves.log_off_centre[job] - log_wage[tried, job]) / curves.log_off_scale[job]
            softplus = max(shortfall, _ZERO) + _rounding(shortfall)
            hazard[tried, job] = curves.log_off_slope[job] * curves.log_off_scale[job] * softplus


@compiled(_nrt=False)
def keep_best(best_position: Floats, best_value: Floats, position: Floats, value: Floats) -> None:
    """Keep each job's greatest value so far, and the position on its range of prices that gave it."""
    for tried in range(len(value)):
        for job in range(len(best_value)):
            new, kept = position[tried, job], best_position[job]  # Both are read first, so the choice needs no branch.
            best_position[job] = new if value[tried, job] > best_value[job] else kept
            best_value[job] = max(value[tried, job], best_value[job])


@inlined
def _acceptance(curve: AcceptanceCurve, job: int, log_wage: float) -> float:
    steepness = _ONE / curve.scale[job]
    above_lowest = (log_wage - curve.centre[job] + curve.half_width[job]) * steepness
    width = _TWO * curve.half_width[job] * steepness
    ramp = min(max(above_lowest, _ZERO), width)
    return (ramp + _rounding(above_lowest) - _rounding(above_lowest - width)) / width


@inlined
def _rounding(value: float) -> float:
    """What softplus adds to a sharp corner, to within 1e-6: log(1 + exp(-|value|)), which is 2 atanh(`ratio`)."""
    ratio = _ONE / (_TWO * exponential(abs(value)) + _ONE)
    return ratio * _polynomial(_ATANH_SERIES, ratio * ratio)


@inlined
def exponential(value: float) -> float:
    """exp(value), as closely as a logistic curve needs it in single precision. It is a power of that of a fraction."""
    power = _polynomial(_EXP_SERIES, min(max(value, -_MOST_EXPONENT), _MOST_EXPONENT) * _SHRINKING)
    for _ in range(_SQUARINGS):
        power *= power
    return power


@inlined
def _polynomial(coefficients: Floats, value: float) -> float:
    total = _ZERO
    for term in range(len(coefficients)):
        total = total * value + coefficients[term]
    return total
