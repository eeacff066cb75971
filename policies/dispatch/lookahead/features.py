"""The features of the market that `lookahead`'s values depend on.

None names a place or counts a fleet, so the same weights serve any city. Each is scaled to be about 0 in an ordinary
market, and about 1 in size otherwise.
"""

import numpy as np

from waimai.model.arrays import Floats, renumbered
from waimai.model.market.market import Market
from waimai.policies.dispatch.estimates import couriers_always_accept, mean_reservation

CELL_KM = 1.0
PSEUDO_COUNT = 3  # Added to a cell's supply and to its demand, so that a nearly empty cell reads as ordinary.
RESERVATION_SCALE = 10


def utilisation(market: Market) -> float:
    """How busy the fleet is: 0 where two couriers in three are busy, and 1.5 where all are."""
    idle_share = float(market.couriers.idle.mean())
    return 4.5 * (1 / 3 - idle_share)


def relative_reservation(market: Market, reservation: Floats) -> Floats:
    """How far each reservation value is above the fleet's mean, in tenths of the reference wage."""
    if couriers_always_accept(market):
        return np.zeros(len(reservation))
    return RESERVATION_SCALE * (reservation - mean_reservation(market))


def local_demand(market: Market) -> Floats:
    """For each courier, from -2 to 2: the log of open orders per courier in their cell, relative to the whole map's."""
    couriers = market.couriers
    orders = market.orders
    column = np.floor(np.append(couriers.x_km, orders.pickup_x_km) / CELL_KM).astype(int)
    row = np.floor(np.append(couriers.y_km, orders.pickup_y_km) / CELL_KM).astype(int)
    cell_of_point, cell_count = renumbered((column - column.min()) * (np.ptp(row) + 1) + row - row.min())
    courier_cell, order_cell = cell_of_point[: len(couriers)], cell_of_point[len(couriers) :]

    orders_per_courier = (len(orders) + 1) / len(couriers)
    supply = np.bincount(courier_cell, minlength=cell_count)
    demand = np.bincount(order_cell, minlength=cell_count) / orders_per_courier
    log_ratio = np.log((demand + PSEUDO_COUNT) / (supply + PSEUDO_COUNT))
    return 2 * log_ratio[courier_cell].clip(-1, 1)
