"""The terminal value of a route: what its courier is still worth to the platform once it is done.

A place has a row of coefficients. They weigh a fixed basis in two times: the minutes until the courier is free there,
and the minutes of their shift that are left then. The basis is made of Bernstein polynomials, so the value is smooth
and each coefficient is about the value at one pair of times. It is 0 for a courier who is free too late to work.
"""

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.compiled import compiled, inlined

COEFFICIENTS = 12  # Four terms in the minutes until free, times three in the minutes left.
FREE_SCALE_MIN = 45.0
LEFT_SCALE_MIN = 30.0


@inlined
def terminal_value(coefficients: Floats, row: int, free_min: float, off_min: float) -> float:
    """The value of a courier who is free at the place of `row` in `free_min` minutes, and off in `off_min`."""
    if free_min >= off_min:
        return 0.0
    soon = np.exp(-free_min / FREE_SCALE_MIN)
    late = 1 - soon
    short = np.exp(-min((off_min - free_min) / LEFT_SCALE_MIN, 30.0))
    long = 1 - short
    by_free = (soon**4, 4 * soon**3 * late, 6 * soon**2 * late**2, 4 * soon * late**3)
    by_left = (long**3, 3 * long**2 * short, 3 * long * short**2)
    value = 0.0
    for free_term in range(4):
        for left_term in range(3):
            value += coefficients[row, 3 * free_term + left_term] * by_free[free_term] * by_left[left_term]
    return value


@compiled
def basis(free_min: Floats, off_min: Floats) -> Floats:
    """[state, coefficient]: what each coefficient is multiplied by in the value of each state."""
    unit_rows = np.eye(COEFFICIENTS)
    terms = np.empty((len(free_min), COEFFICIENTS))
    for state in range(len(free_min)):
        for term in range(COEFFICIENTS):
            terms[state, term] = terminal_value(unit_rows, term, free_min[state], off_min[state])
    return terms


def terminal_values(coefficients: Floats, free_min: Floats, off_min: Floats) -> Floats:
    """A value for each of `free_min`. `off_min` and the rows of `coefficients` are broadcast to its shape."""
    off_min = np.broadcast_to(off_min, free_min.shape)
    terms = basis(free_min.astype(float).ravel(), off_min.astype(float).ravel())
    return (terms.reshape(*free_min.shape, COEFFICIENTS) * coefficients).sum(axis=-1)
