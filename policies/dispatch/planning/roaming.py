"""Sending idle couriers toward demand."""

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.market.decisions import Move
from waimai.model.market.market import Market
from waimai.model.roads.labels import Table
from waimai.policies.dispatch.planning.problem import Problem
from waimai.policies.dispatch.planning.routes import Plan
from waimai.policies.dispatch.planning.search import compiled

# A city is dealt with in squares, and a district as one.
SQUARE_KM = 10.0
SITES = 160  # The restaurants of a square's latest orders stand for its demand to come.
MOST_MOVERS = 40  # Its idle couriers who are considered for a move in one round.


class Roaming:
    def __init__(self) -> None:
        self.newest = -1
        self.sites: dict[int, list[int]] = {}

    def note(self, market: Market) -> None:
        orders = market.orders
        new = np.flatnonzero(orders.id > self.newest)
        squares = _squares(market, orders.pickup_x_km[new], orders.pickup_y_km[new])
        for square in np.unique(squares).tolist():
            latest = orders.pickup_node[new[squares == square]].tolist()
            self.sites[square] = (self.sites.get(square, []) + latest)[-SITES:]
        self.newest = orders.id.max(initial=self.newest)

    def moves(self, market: Market, problem: Problem, plan: Plan, reach_min: float, roam_min: float) -> list[Move]:
        couriers, moves = market.couriers, []
        free = couriers.idle & (plan.length == 0) & (couriers.leaves_in_min < 1e-6)
        last = plan.route[np.arange(len(couriers)), np.maximum(plan.length - 1, 0)]
        ends = np.where(plan.length > 0, np.append(problem.stop_node, 0)[last], problem.node)
        soon = problem.presence * np.exp(-np.where(plan.length > 0, plan.end, 0) / 10)
        squares = _squares(market, couriers.x_km, couriers.y_km)
        for square, sites in self.sites.items():
            here = np.flatnonzero(squares == square)
            if len(movers := market.rng.permutation(np.flatnonzero(free[here]))[:MOST_MOVERS]):
                places = market.travel_table(sites)[1]
                targets = _spread(problem.table, places, ends[here], soon[here], movers, reach_min, roam_min)
                chosen = zip(couriers.id[here[movers]].tolist(), targets.tolist(), strict=True)
                moves += [Move(courier, sites[target]) for courier, target in chosen if target >= 0]
        return moves


def _squares(market: Market, x_km: Floats, y_km: Floats) -> Ints:
    """The map's centre is that of a square."""
    return ((x_km / SQUARE_KM).round() * 4096 + (y_km / SQUARE_KM).round()).astype(int) * market.city_scale


@compiled
def _spread(table: Table, sites: Ints, ends: Ints, soon: Floats, movers: Ints, reach: float, patience: float) -> Ints:
    """Send each of the `movers` to one of the `sites` of recent demand, or -1 to stay.

    A site's supply is the couriers whose routes end near it, each counted by how `soon`. A courier goes where they add
    most to the logarithms of the sites' supply, discounted by the ride. That shares couriers out as the demand is.
    """
    cover, supply = np.empty((len(sites), len(sites)), np.float32), np.zeros(len(sites), np.float32)
    for site in range(len(sites)):
        for other in range(len(sites)):
            cover[other, site] = np.exp(-table[sites[site], sites[other]] / reach)
        for courier in range(len(ends)):
            minutes = table[sites[site], ends[courier]]
            if minutes < 5 * reach:
                supply[site] += soon[courier] * np.exp(-minutes / reach)
    targets, own, need = np.full(len(movers), -1), np.empty_like(supply), np.empty_like(supply)
    for at, courier in enumerate(movers):
        for site in range(len(sites)):
            own[site] = np.exp(-table[sites[site], ends[courier]] / reach)
            need[site] = 1 / (0.3 + max(supply[site] - soon[courier] * own[site], 0.0))
        most = 1.2 * (own * need).sum()  # A move must be clearly better than staying.
        for target in range(len(sites)):
            worth = np.float32(0)
            for site in range(len(sites)):
                worth += cover[target, site] * need[site]
            if worth > most:
                worth *= np.float32(own[target] ** (reach / patience))
                if worth > most:
                    targets[at], most = target, worth
        if targets[at] >= 0:
            supply += np.float32(soon[courier]) * (cover[targets[at]] - own)
    return targets
