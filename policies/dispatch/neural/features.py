"""From a `Market` to the numbers that a network reads. The columns are in the order of the fields in pairs.py."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import torch

from waimai.model.arrays import Floats, Ints
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.model.roads.network import project
from waimai.policies.dispatch.neural.pairs import LANDMARKS, STOP_FIELDS, RoundFeatures

MINUTES = 10.0  # The minutes that a feature's 1 stands for.
DETOUR_MINUTES = 5.0  # The same for a detour.
LANDMARK_RADIUS = 0.55  # How far the landmarks stand from the centre, in the map's radii.
MIN_PRICE_SCALE = 0.05  # Prices are scaled by half the range of reservation values, but at least by this.


@dataclass(frozen=True)
class Frame:
    """The centre and radius by which positions are scaled.

    It is kept with the weights, so that a newer map of their city still lines up.
    """

    lon: float
    lat: float
    radius_km: float

    @staticmethod
    def of(market: Market) -> "Frame":
        """Return the frame of the market's own map."""
        return Frame(*market.centre, market.radius_km)

    def scale(self, market: Market, x_km: Floats, y_km: Floats) -> tuple[Floats, Floats]:
        """Turn km from the centre of the market's map into radii from the frame's centre.

        The map of another city is taken to have the frame's centre.
        """
        east_km, north_km = project(*market.centre, (self.lon, self.lat))
        is_same_city = max(abs(east_km), abs(north_km)) < self.radius_km
        if is_same_city:
            x_km = x_km + east_km
            y_km = y_km + north_km
        return x_km / self.radius_km, y_km / self.radius_km


class Places(NamedTuple):
    """Some places as a network reads them: their scaled positions, and their detours as [place, field]."""

    x: Floats
    y: Floats
    detours: Floats


class Landmarks:
    """Junctions on a circle around the centre of a market's map.

    Riding times to and from them tell the two sides of a divided road apart, which coordinates cannot.
    """

    def __init__(self, market: Market, frame: Frame) -> None:
        self.frame = frame
        angles = np.linspace(0, 2 * np.pi, LANDMARKS, endpoint=False)
        self.x = LANDMARK_RADIUS * np.cos(angles)
        self.y = LANDMARK_RADIUS * np.sin(angles)

        centre_x, centre_y = frame.scale(market, np.zeros(1), np.zeros(1))
        centre_lon, centre_lat = market.centre
        km_per_lon, km_per_lat = project(centre_lon + 1, centre_lat + 1, market.centre)
        lon = centre_lon + (self.x - centre_x) * frame.radius_km / km_per_lon
        lat = centre_lat + (self.y - centre_y) * frame.radius_km / km_per_lat
        self.table, self.rows = market.travel_table(market.nearest_node(lon, lat))

        distances = np.hypot(self.x[:, None] - self.x, self.y[:, None] - self.y)
        self.minutes_per_radius = self.table[self.rows, self.rows[:, None]].sum() / distances.sum()

    def are_on_map_of(self, market: Market) -> bool:
        """Whether they serve this market too."""
        table, _ = market.travel_table(np.arange(0))
        return table is self.table

    def locate(self, market: Market, *groups: tuple[Ints, Floats, Floats]) -> list[Places]:
        """Return the places of some groups, each given by its nodes, `x_km` and `y_km`.

        A detour is how much longer than the straight line suggests it takes to ride to a landmark, or back.
        """
        node, x_km, y_km = map(np.concatenate, zip(*groups, strict=True))
        x, y = self.frame.scale(market, x_km, y_km)
        _, row = market.travel_table(node)
        # These are [landmark, place], as numpy is slow along a short last axis.
        straight_min = self.minutes_per_radius * np.sqrt((x - self.x[:, None]) ** 2 + (y - self.y[:, None]) ** 2)
        there_min = self.table[self.rows[:, None], row]
        back_min = self.table[row, self.rows[:, None]]
        detours = np.concatenate([there_min - straight_min, back_min - straight_min]).T / DETOUR_MINUTES
        bounds = accumulate((len(nodes) for nodes, _, _ in groups), initial=0)
        return [Places(x[start:stop], y[start:stop], detours[start:stop]) for start, stop in pairwise(bounds)]


def sides(market: Market, frame: Frame, courier_row: Ints, order_row: Ints, device: torch.device) -> RoundFeatures:
    """As `round_features`, for a caller that looks at a single market."""
    features = round_features(market, Landmarks(market, frame), courier_row, order_row)
    return RoundFeatures(*(part.to(device) for part in features))


def round_features(market: Market, landmarks: Landmarks, courier_row: Ints, order_row: Ints) -> RoundFeatures:
    """Return the features of these rows of the market's couriers and orders, on the CPU."""
    couriers = market.couriers
    stops = couriers.stops
    orders = market.orders
    planned = stops.planned[courier_row, : _max_stops(market)]
    owner, position = planned.nonzero()
    cells = (courier_row[owner], position)
    of_couriers, of_stops, pickups, dropoffs = landmarks.locate(
        market,
        (couriers.node[courier_row], couriers.x_km[courier_row], couriers.y_km[courier_row]),
        (stops.node[cells], stops.x_km[cells], stops.y_km[cells]),
        (orders.pickup_node[order_row], orders.pickup_x_km[order_row], orders.pickup_y_km[order_row]),
        (orders.dropoff_node[order_row], orders.dropoff_x_km[order_row], orders.dropoff_y_km[order_row]),
    )
    stop_features = np.zeros((*planned.shape, len(STOP_FIELDS)), np.float32)
    stop_features[owner, position] = _stop_features(market, cells, of_stops)
    route_left = stop_features[..., STOP_FIELDS.index("minutes_left")].max(axis=1)
    arrays = (
        _courier_features(market, courier_row, of_couriers, route_left),
        stop_features,
        _order_features(market, landmarks.frame, order_row, pickups, dropoffs),
        _summary_features(market)[None].repeat(len(order_row), axis=0),
    )
    return RoundFeatures(*map(torch.from_numpy, arrays))


def quote_features(quotes: Quotes, value_scale: float, device: torch.device) -> torch.Tensor:
    """Return [quote, field], with money in units of `value_scale`."""
    features = _stack(
        quotes.pickup_min / MINUTES,
        quotes.wait_min / MINUTES,
        quotes.dropoff_min / MINUTES,
        quotes.work_min / MINUTES,
        quotes.delay_min / MINUTES,
        quotes.late,
        quotes.base_pay / value_scale,
        quotes.reward() / value_scale,
    )
    return torch.from_numpy(features).to(device)


def _courier_features(market: Market, row: Ints, places: Places, route_left: Floats) -> Floats:
    couriers = market.couriers
    _, max_capacity = market.prior.capacity
    features = _stack(
        places.x,
        places.y,
        couriers.free_slots[row] / max_capacity,
        couriers.load[row] / max_capacity,
        couriers.leaves_in_min[row] / MINUTES,
        route_left,
        min(market.minute / market.horizon_min, 1),
        ~couriers.shares[row],
        couriers.speed[row],
        couriers.capacity[row] / max_capacity,
        _scale_price(market, couriers.accepted_mean[row]),
        _scale_price(market, couriers.refused_mean[row]),
    )
    return np.concatenate([features, places.detours], axis=1, dtype=np.float32)


def _stop_features(market: Market, cells: tuple[Ints, Ints], places: Places) -> Floats:
    """A row for each of these planned stops."""
    stops = market.couriers.stops
    eta_min = stops.eta_min[cells]
    features = _stack(
        places.x,
        places.y,
        True,
        stops.is_pickup[cells],
        (eta_min - market.minute) / MINUTES,
        (eta_min - stops.placed_min[cells]) / market.rules.late_after_min,
        stops.price[cells],
    )
    return np.concatenate([features, places.detours], axis=1, dtype=np.float32)


def _order_features(market: Market, frame: Frame, row: Ints, pickups: Places, dropoffs: Places) -> Floats:
    orders = market.orders
    placed_min = orders.placed_min[row]
    ready_min = orders.ready_min[row]
    needs_cooking = ready_min > placed_min
    features = _stack(
        pickups.x,
        pickups.y,
        dropoffs.x,
        dropoffs.y,
        (market.minute - placed_min) / MINUTES,
        (ready_min - market.minute) / MINUTES * needs_cooking,
        orders.direct_km[row] / frame.radius_km * 2,
    )
    return np.concatenate([features, pickups.detours, dropoffs.detours], axis=1, dtype=np.float32)


def _summary_features(market: Market) -> Floats:
    summary = market.summary
    # The factors of 10 bring these counts to about 1 for each courier.
    counts = np.array([*(10 * summary.bands), summary.withholding, summary.orders_per_hour / 10])
    working_share = 1 - market.couriers.idle.sum() / max(len(market.couriers), 1)
    return np.array([*(counts / max(summary.fleet, 1)), working_share], np.float32)


def _max_stops(market: Market) -> int:
    """The most stops of a courier who can take an offer, and so holds at least one order fewer than the limit."""
    _, max_capacity = market.prior.capacity
    max_orders = max_capacity + market.rules.queue - 1
    stops_per_order = 2 if market.rules.offers_en_route else 1
    return max(max_orders * stops_per_order, 1)


def _scale_price(market: Market, price: Floats) -> Floats:
    """Map the range of couriers' reservation values to ±1."""
    low, high = market.prior.reservation
    return (price - (low + high) / 2) / max((high - low) / 2, MIN_PRICE_SCALE)


def _stack(*fields: np.ndarray | float) -> Floats:
    """Put the fields side by side, on a new last axis. NaN, for what is withheld or absent, becomes 0."""
    table = np.empty((*np.shape(fields[0]), len(fields)), np.float32)
    for index, field in enumerate(fields):
        table[..., index] = field
    table[np.isnan(table)] = 0
    return table
