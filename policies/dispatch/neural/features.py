"""From a `Market` to the numbers that a network reads. The columns are in the order of the fields in pairs.py."""

from dataclasses import dataclass

import numpy as np
import torch

from waimai.model.arrays import Floats, Ints
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.model.roads.network import project
from waimai.policies.dispatch.neural.pairs import LANDMARKS, RoundFeatures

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


class Landmarks:
    """Junctions on a circle around the centre.

    Riding times to and from them tell the two sides of a divided road apart, which coordinates cannot.
    """

    def __init__(self, market: Market, frame: Frame) -> None:
        self.market = market
        angles = np.linspace(0, 2 * np.pi, LANDMARKS, endpoint=False)
        self.x = LANDMARK_RADIUS * np.cos(angles)
        self.y = LANDMARK_RADIUS * np.sin(angles)

        centre_x, centre_y = frame.scale(market, np.zeros(1), np.zeros(1))
        centre_lon, centre_lat = market.centre
        km_per_lon, km_per_lat = project(centre_lon + 1, centre_lat + 1, market.centre)
        lon = centre_lon + (self.x - centre_x) * frame.radius_km / km_per_lon
        lat = centre_lat + (self.y - centre_y) * frame.radius_km / km_per_lat
        self.table, self.places = market.travel_table(market.nearest_node(lon, lat))

        distances = np.hypot(self.x[:, None] - self.x, self.y[:, None] - self.y)
        self.minutes_per_radius = self.table[self.places, self.places[:, None]].sum() / distances.sum()

    def detours(self, node: Ints, x: Floats, y: Floats) -> Floats:
        """Return how much longer than the straight line suggests it takes to ride to each landmark, and back.

        The places are given by their nodes and their scaled positions. The result is [place, field].
        """
        distances = np.sqrt((x[:, None] - self.x) ** 2 + (y[:, None] - self.y) ** 2)
        straight_min = self.minutes_per_radius * distances
        _, place = self.market.travel_table(node[:, None])
        there_min = self.table[self.places, place]
        back_min = self.table[place, self.places]
        return np.hstack([there_min - straight_min, back_min - straight_min]) / DETOUR_MINUTES


def sides(market: Market, frame: Frame, courier_row: Ints, order_row: Ints, device: torch.device) -> RoundFeatures:
    """Return the features of these rows of the market's couriers and orders."""
    landmarks = Landmarks(market, frame)
    arrays = (
        _courier_features(market, frame, landmarks, courier_row),
        _stop_features(market, frame, landmarks, courier_row),
        _order_features(market, frame, landmarks, order_row),
        np.tile(_summary_features(market), (len(order_row), 1)),
    )
    return RoundFeatures(*(torch.from_numpy(array).to(device) for array in arrays))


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


def _courier_features(market: Market, frame: Frame, landmarks: Landmarks, row: Ints) -> Floats:
    couriers = market.couriers
    _, max_capacity = market.prior.capacity
    x, y = frame.scale(market, couriers.x_km[row], couriers.y_km[row])
    features = _stack(
        x,
        y,
        couriers.free_slots[row] / max_capacity,
        couriers.load[row] / max_capacity,
        couriers.leaves_in_min[row] / MINUTES,
        _time_to_stops(market, row).max(axis=1),
        min(market.minute / market.horizon_min, 1),
        ~couriers.shares[row],
        couriers.speed[row],
        couriers.capacity[row] / max_capacity,
        _scale_price(market, couriers.accepted_mean[row]),
        _scale_price(market, couriers.refused_mean[row]),
    )
    return np.hstack([features, landmarks.detours(couriers.node[row], x, y)], dtype=np.float32)


def _stop_features(market: Market, frame: Frame, landmarks: Landmarks, row: Ints) -> Floats:
    stops = market.couriers.stops
    cells = np.s_[row, : _max_stops(market)]
    planned = stops.planned[cells]
    x, y = frame.scale(market, stops.x_km[cells], stops.y_km[cells])
    features = _stack(
        x,
        y,
        planned,
        stops.is_pickup[cells],
        _time_to_stops(market, row),
        (stops.eta_min[cells] - stops.placed_min[cells]) / market.rules.late_after_min,
        stops.price[cells],
    )
    detours = np.zeros((*planned.shape, 2 * LANDMARKS), np.float32)
    detours[planned] = landmarks.detours(stops.node[cells][planned], x[planned], y[planned])
    return np.concatenate([features, detours], axis=2)


def _order_features(market: Market, frame: Frame, landmarks: Landmarks, row: Ints) -> Floats:
    orders = market.orders
    pickup = frame.scale(market, orders.pickup_x_km[row], orders.pickup_y_km[row])
    dropoff = frame.scale(market, orders.dropoff_x_km[row], orders.dropoff_y_km[row])
    needs_cooking = orders.ready_min[row] > orders.placed_min[row]
    features = _stack(
        *pickup,
        *dropoff,
        (market.minute - orders.placed_min[row]) / MINUTES,
        (orders.ready_min[row] - market.minute) / MINUTES * needs_cooking,
        orders.direct_km[row] / frame.radius_km * 2,
    )
    pickup_detours = landmarks.detours(orders.pickup_node[row], *pickup)
    dropoff_detours = landmarks.detours(orders.dropoff_node[row], *dropoff)
    return np.hstack([features, pickup_detours, dropoff_detours], dtype=np.float32)


def _summary_features(market: Market) -> Floats:
    summary = market.summary
    # The factors of 10 bring these counts to about 1 for each courier.
    counts = np.r_[10 * summary.bands, summary.withholding, summary.orders_per_hour / 10]
    working_share = 1 - market.couriers.idle.sum() / max(len(market.couriers), 1)
    return np.r_[counts / max(summary.fleet, 1), working_share].astype(np.float32)


def _max_stops(market: Market) -> int:
    """The most stops of a courier who can take an offer, and so holds at least one order fewer than the limit."""
    _, max_capacity = market.prior.capacity
    max_orders = max_capacity + market.rules.queue - 1
    stops_per_order = 2 if market.rules.offers_en_route else 1
    return max(max_orders * stops_per_order, 1)


def _time_to_stops(market: Market, row: Ints) -> Floats:
    """The scaled time until each planned stop, as [courier, stop]."""
    stops = market.couriers.stops
    cells = np.s_[row, : _max_stops(market)]
    return np.where(stops.planned[cells], stops.eta_min[cells] - market.minute, 0) / MINUTES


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
