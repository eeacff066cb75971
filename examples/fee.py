"""A fee of your own: customers far from the restaurant pay extra, and the courier gets part of it.

waimai run tiny --set economics.far.component=examples/fee.py:LongDistanceFee --set economics.far.fee=3
"""

from dataclasses import dataclass

import numpy as np

import waimai


@dataclass
class LongDistanceFee:
    """The fields are the other keys of the scenario's table, such as `[economics.far]`."""

    settles = ("delivered",)  # The fee is due at the door.

    fee: float = 2.0
    beyond_km: float = 2.0
    courier_share: float = 0.5

    def quote(self, jobs: waimai.QuotedJobs) -> waimai.Money:
        """What policies and couriers should expect of each job. A bundle goes by its orders' mean distance."""
        is_far = jobs.direct_km / jobs.orders > self.beyond_km
        return self.money(far_orders=is_far * jobs.orders)

    def settle(self, events: waimai.Events) -> waimai.Money:
        """What the ledger books for each delivered order."""
        return self.money(far_orders=events.direct_km > self.beyond_km)

    def money(self, far_orders: np.ndarray) -> waimai.Money:
        fee = self.fee * far_orders
        return waimai.Money(platform=fee, pay=self.courier_share * fee)
