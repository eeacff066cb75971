"""Computing what followers see, in the order that `situations.features_of` names."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from waimai.model.arrays import Floats, Ints
from waimai.model.core.offers import PendingOffers
from waimai.model.quests.batteries import Batteries
from waimai.model.quests.places import Places
from waimai.model.quests.situations import MOST_SEEN, UNIT_KM, UNIT_MIN

if TYPE_CHECKING:
    from waimai.model.core.model import Model

RIVAL_KM = 0.75  # A courier knows of the idle ones so near to them, and to each target.
OFFER_TERMS = 5


class Observer:
    """Reads a model for its followers."""

    def __init__(self, model: "Model", places: Places, batteries: Batteries | None) -> None:
        self.model = model
        self.places = places
        self.batteries = batteries

    def observe(
        self, couriers: Ints, offers: PendingOffers | None, offer: Ints, waited_min: Floats
    ) -> tuple[Floats, Ints]:
        """The couriers' features, and the node of each one's targets. `offer` is their row in `offers`, or -1."""
        fleet = self.model.fleet
        count = len(couriers)
        offered = np.flatnonzero(offer >= 0)
        stops = fleet.stops_ahead(couriers)
        terms = np.zeros((count, OFFER_TERMS))
        if offers and len(offered):
            rows = offer[offered]
            stops = np.vstack([stops, fleet.route_with(couriers[offered], offers.orders[rows], offers.routes[rows])])
            terms[offered] = self._offer_terms(offers, rows)

        # Everybody's present plan, and then the plans that the offers would make.
        plans, targets = self._plans(np.r_[couriers, couriers[offered]], stops)
        plan_with_offer = np.zeros_like(plans[:count])
        plan_with_offer[offered] = plans[count:]
        targets = targets[:count]

        seen = np.column_stack([*self._own_state(couriers, targets, waited_min), plans[:count], terms, plan_with_offer])
        return seen.clip(-MOST_SEEN, MOST_SEEN).astype(np.float32), targets

    def _own_state(self, couriers: Ints, targets: Ints, waited_min: Floats) -> list[np.ndarray]:
        model, fleet = self.model, self.model.fleet
        xy_km = model.city.roads.xy_km
        left_min = np.minimum(fleet.planned_end_min[couriers], model.config.scored_span[1]) - model.minute
        slack, late_orders = self._punctuality(couriers)
        rivals = self._rivals(couriers, np.column_stack([fleet.node[couriers], targets]))
        columns = [
            left_min / model.config.minutes,
            xy_km[fleet.node[couriers]] / np.abs(xy_km).max(),
            2 * (fleet.reservation[couriers] - 1),
            waited_min / UNIT_MIN,
            slack,
            late_orders,
            np.log1p(rivals),
        ]
        if self.batteries:
            columns.append(self.batteries.charge_now_km(couriers) / UNIT_KM)
        return columns

    def _offer_terms(self, offers: PendingOffers, rows: Ints) -> Floats:
        model = self.model
        quotes = offers.true_quotes
        slack_min = model.book.due_min[offers.orders[rows, 0]] - model.minute - quotes.dropoff_min[rows]
        surplus = offers.true_wage[rows] / model.fleet.reservation[offers.couriers[rows]] - 1
        work = quotes.work_min[rows] / UNIT_MIN
        return np.column_stack([np.ones(len(rows)), work, slack_min / UNIT_MIN, quotes.late[rows], surplus])

    def _rivals(self, couriers: Ints, nodes: Ints) -> Ints:
        """How many other idle couriers are near each of a courier's `nodes`."""
        fleet = self.model.fleet
        xy_km = self.model.city.roads.xy_km
        idle = fleet.without_stops() & fleet.online(self.model.minute)
        idle_nearby = KDTree(xy_km[fleet.node[idle]]).query_ball_point(xy_km[nodes], RIVAL_KM, return_length=True)
        own_distance_km = np.linalg.norm(xy_km[nodes] - xy_km[fleet.node[couriers], None], axis=2)
        counts_self = idle[couriers, None] & (own_distance_km <= RIVAL_KM)
        return idle_nearby - counts_self

    def _punctuality(self, couriers: Ints) -> tuple[Floats, Ints]:
        """By the platform's estimates: the least time to spare at a door, and how many orders will be late."""
        model = self.model
        observed = model.observed_couriers()
        sorter = observed.argsort()
        rows = sorter[observed.searchsorted(couriers, sorter=sorter)]
        stops = model.observe().couriers.stops
        is_dropoff = stops.planned[rows] & ~stops.is_pickup[rows]
        slack_min = np.where(is_dropoff, stops.due_min[rows] - stops.eta_min[rows], np.inf)
        return np.minimum(slack_min.min(axis=1) / UNIT_MIN, 1), (slack_min < 0).sum(axis=1)

    def _plans(self, couriers: Ints, stops: Ints) -> tuple[Floats, Ints]:
        """The features of each row of `stops`, and the node of each target that could be ridden to after it."""
        places = self.places
        fleet = self.model.fleet
        router = self.model.city.router
        nodes = fleet.nodes_ahead(couriers, stops, self.model.book.stop_node)
        in_zone = places.zone[nodes, None] == np.arange(len(places.names))
        in_place = np.dstack([in_zone, places.near_home(couriers[:, None], nodes)])  # [row, node, zone or home]
        is_pickup = (stops >= 0) & (stops % 2 == 0)
        is_dropoff = (stops >= 0) & (stops % 2 == 1)
        pickups = (in_place[:, 1:] & is_pickup[:, :, None]).sum(axis=1)
        dropoffs = (in_place[:, 1:] & is_dropoff[:, :, None]).sum(axis=1)

        targets = np.column_stack([places.spots[couriers], places.home[couriers]])
        spare = []
        if self.batteries:
            station = places.nearest_station(nodes[:, -1])
            targets = np.column_stack([targets, station])
            next_nodes = np.column_stack([nodes[:, 1:], station])
            km_to_station = router.km(nodes.ravel(), next_nodes.ravel()).reshape(nodes.shape).sum(axis=1)
            spare.append((self.batteries.charge_now_km(couriers) - km_to_station) / UNIT_KM)

        to_targets = router.minutes(nodes[:, -1:], targets) / fleet.speed[couriers, None] / UNIT_MIN
        orders = is_dropoff.sum(axis=1) / 2
        return np.column_stack([orders, pickups, dropoffs, in_place[:, -1], to_targets, *spare]), targets
