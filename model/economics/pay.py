"""Base pay."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.config.simulation import PaySettings


@dataclass(frozen=True)
class LinearPay:
    """So much per added minute, per order and per direct km, and at least a minimum."""

    rates: PaySettings

    def base_pay(self, work_min: Floats, orders: Ints, direct_km: Floats) -> Floats:
        pay = self.rates.per_minute * work_min
        if self.rates.per_order or self.rates.per_km:
            pay = pay + self.rates.per_order * orders + self.rates.per_km * direct_km
        return np.maximum(pay, self.rates.minimum) if self.rates.minimum else pay


class BasePay(Protocol):
    def base_pay(self, work_min: Floats, orders: Ints, direct_km: Floats) -> Floats:
        """Each job's pay at price 1, from its added work, its number of orders and their direct km."""
