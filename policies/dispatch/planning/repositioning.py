"""Repositioning: sending idle couriers toward recent demand that few other couriers will be near."""

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled
from waimai.model.market.decisions import Move
from waimai.model.market.market import Market
from waimai.model.roads.labels import Table
from waimai.model.roads.prefetch import prefetch_row
from waimai.policies.dispatch.planning.problem import RoutingProblem
from waimai.policies.dispatch.planning.routes import Plan

SQUARE_KM = 10.0  # At city scale the map is repositioned square by square. At district scale it is one square.
SITES = 160  # The pickups of a square's latest orders, which stand for its demand to come.
MAX_MOVERS = 40  # A square's idle couriers who are considered for a move in one round.
SUPPLY_DECAY_MIN = 10  # A courier who is free in this many minutes counts as 37% of one who is free now.
BASE_SUPPLY = 0.3  # Added to a site's supply, so that the first courier there does not gain without bound.
LEAST_GAIN = 1.2  # A move must be this many times as good as staying.


class Repositioner:
    """Remembers where recent orders were picked up, and moves idle couriers toward those sites."""

    def __init__(self) -> None:
        self._newest_order = -1
        self._sites_by_square: dict[int, list[int]] = {}

    def record_demand(self, market: Market) -> None:
        """Note the pickups of the orders that are new in this round."""
        orders = market.orders
        new = np.flatnonzero(orders.id > self._newest_order)
        squares = _squares(market, orders.pickup_x_km[new], orders.pickup_y_km[new])
        for square in np.unique(squares).tolist():
            new_sites = orders.pickup_node[new[squares == square]].tolist()
            sites = self._sites_by_square.get(square, []) + new_sites
            self._sites_by_square[square] = sites[-SITES:]
        self._newest_order = orders.id.max(initial=self._newest_order)

    def moves(
        self, market: Market, problem: RoutingProblem, plan: Plan, reach_min: float, roam_min: float
    ) -> list[Move]:
        """Moves for couriers who stand idle, and have nothing planned.

        Args:
            market: The round.
            problem: The round as the planner saw it.
            plan: The planned routes, whose ends are the supply to come.
            reach_min: The minutes of riding over which a courier's use to a site falls to 37%.
            roam_min: The minutes of riding over which the gain from a move falls to 37%.
        """
        couriers = market.couriers
        has_route = plan.length > 0
        can_move = couriers.idle & ~has_route & (couriers.leaves_in_min < 1e-6)
        end_node = plan.nodes[:, -1]
        free_in_min = np.where(has_route, plan.end_min, 0)
        weight = problem.supply_weight * np.exp(-free_in_min / SUPPLY_DECAY_MIN)
        squares = _squares(market, couriers.x_km, couriers.y_km)

        moves = []
        for square, sites in self._sites_by_square.items():
            here = np.flatnonzero(squares == square)
            movers = market.rng.permutation(np.flatnonzero(can_move[here]))[:MAX_MOVERS]
            if not len(movers):
                continue
            _, site_nodes = market.travel_table(sites)
            targets = _choose_sites(
                problem.travel_min, site_nodes, end_node[here], weight[here], movers, reach_min, roam_min
            )
            for courier_id, target in zip(couriers.id[here[movers]].tolist(), targets.tolist(), strict=True):
                if target >= 0:
                    moves.append(Move(courier_id, sites[target]))
        return moves


def _squares(market: Market, x_km: Floats, y_km: Floats) -> Ints:
    """A number for each point's square. The map's centre is the centre of a square."""
    column = (x_km / SQUARE_KM).round()
    row = (y_km / SQUARE_KM).round()
    return (column * 4096 + row).astype(int) * market.city_scale


@compiled(error_model="numpy")
def _choose_sites(
    travel_min: Table, sites: Ints, end_node: Ints, weight: Floats, movers: Ints, reach_min: float, roam_min: float
) -> Ints:
    """For each of the `movers` in turn, the index of the site to go to, or -1 to stay.

    A courier covers a site by exp(-ride / reach_min). A site's supply is the weighted sum of all couriers' coverage,
    each from the end of their route. A mover goes where they add most to the logarithms of the sites' supply,
    discounted by the ride. That shares couriers out in proportion to the demand.
    """
    coverage = np.empty((len(sites), len(sites)), np.float32)  # [the site covered, where a courier stands]
    supply = np.zeros(len(sites), np.float32)
    for site in range(len(sites)):
        twin = 0  # The first site at the same restaurant.
        while sites[twin] != sites[site]:
            twin += 1
        if twin < site:
            supply[site] = supply[twin]
            for other in range(len(sites)):
                coverage[site, other] = coverage[twin, other]
            continue
        prefetch_row(travel_min, sites[site], len(end_node))
        supply[site] = _supply(travel_min, sites[site], end_node, weight, reach_min)
        for other in range(len(sites)):
            coverage[site, other] = np.exp(-travel_min[sites[site], sites[other]] / reach_min)

    targets = np.full(len(movers), -1)
    own_coverage = np.empty_like(supply)
    for index, courier in enumerate(movers):
        staying_gain = np.float32(0)
        gains = np.zeros_like(supply)
        for site in range(len(sites)):
            own_coverage[site] = np.exp(-travel_min[sites[site], end_node[courier]] / reach_min)
            others_supply = max(supply[site] - weight[courier] * own_coverage[site], 0.0)
            marginal_value = np.float32(1 / (BASE_SUPPLY + others_supply))
            staying_gain += own_coverage[site] * marginal_value
            for target in range(len(sites)):
                gains[target] += coverage[site, target] * marginal_value

        best_gain = LEAST_GAIN * staying_gain
        for target, gain in enumerate(gains):
            if gain > best_gain:  # The discount is slow to compute, and can only lower the gain.
                gain *= np.float32(own_coverage[target] ** (reach_min / roam_min))  # exp(-ride / roam_min)
                if gain > best_gain:
                    targets[index] = target
                    best_gain = gain
        if targets[index] >= 0:
            for site in range(len(sites)):
                supply[site] += np.float32(weight[courier]) * (coverage[site, targets[index]] - own_coverage[site])
    return targets


@compiled(cache=False, error_model="numpy")
def _supply(travel_min: Table, site: int, end_node: Ints, weight: Floats, reach_min: float) -> np.float32:
    """The weighted sum of the coverage of the couriers who will be within a few times `reach_min` of a site."""
    near = np.empty(len(end_node), np.uint32)
    count = np.uint64(0)
    for courier in range(len(end_node)):
        near[count] = courier  # The next overwrites one who is far, which spares a branch.
        count += np.uint64(travel_min[site, end_node[courier]] < 5 * reach_min)
    supply = np.float32(0)
    for courier in near[:count]:
        supply = np.float32(supply + weight[courier] * np.exp(-travel_min[site, end_node[courier]] / reach_min))
    return supply
