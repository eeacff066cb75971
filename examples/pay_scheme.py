"""A pay scheme: a fee for each order, and a rate for distance that rises on long trips.

The built-in pricers raise or lower the price to offset a change in base pay. Fix the price to see the scheme alone:

    waimai run tiny --set pay.scheme=examples/pay_scheme.py:DistanceBands --set policy.price=1
"""

import numpy as np

PER_ORDER = 5.0
PER_KM = 2.0
LONG_TRIP_KM = 1.5
LONG_TRIP_EXTRA_PER_KM = 1.5


class DistanceBands:
    """Pays by the order and by the km. Time is not paid, so couriers tend to refuse jobs with a far pickup."""

    def base_pay(self, work_min: np.ndarray, orders: np.ndarray, direct_km: np.ndarray) -> np.ndarray:
        """What each job pays at price 1, in the scenario's currency.

        Args:
            work_min: The minutes of work that each job adds to its courier's route.
            orders: The number of orders in each job.
            direct_km: The road distance from pickup to drop-off, summed over each job's orders.
        """
        long_trip_km = np.maximum(direct_km - LONG_TRIP_KM, 0)
        return PER_ORDER * orders + PER_KM * direct_km + LONG_TRIP_EXTRA_PER_KM * long_trip_km
