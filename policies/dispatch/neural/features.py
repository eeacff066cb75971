"""From a `Market` to the numbers that a network reads."""

from dataclasses import dataclass

import numpy as np
import torch

from waimai.model.arrays import Floats, Ints
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.model.roads.network import project
from waimai.policies.dispatch.neural.pairs import LANDMARKS, Sides

MINUTES = 10.0  # One unit of time.
DETOUR_MINUTES = 5.0
RING = 0.55  # Where the landmarks stand, in the map's radii.


@dataclass(frozen=True)
class Frame:
    """The one scaling of positions. It is kept with the weights, so a newer map of their city still lines up."""

    lon: float
    lat: float
    radius_km: float

    @staticmethod
    def of(market: Market) -> "Frame":
        return Frame(*market.centre, market.radius_km)

    def place(self, market: Market, x_km: Floats, y_km: Floats) -> tuple[Floats, Floats]:
        east, north = project(*market.centre, (self.lon, self.lat))
        if max(abs(east), abs(north)) < self.radius_km:  # Another city is simply centred.
            x_km, y_km = x_km + east, y_km + north
        return x_km / self.radius_km, y_km / self.radius_km


class Landmarks:
    """Junctions on a ring around the centre. Riding times to and from them tell the two sides of a divided road
    apart, which coordinates cannot."""

    def __init__(self, market: Market, frame: Frame) -> None:
        self.market, self.frame = market, frame
        turn = np.linspace(0, 2 * np.pi, LANDMARKS, endpoint=False)
        self.x, self.y = RING * np.cos(turn), RING * np.sin(turn)
        east, north = frame.place(market, np.zeros(1), np.zeros(1))
        lon, lat = market.centre
        km_per_lon, km_per_lat = project(lon + 1, lat + 1, market.centre)
        self.nodes = market.nearest_node(
            lon + (self.x - east) * frame.radius_km / km_per_lon, lat + (self.y - north) * frame.radius_km / km_per_lat
        )
        across = np.hypot(self.x[:, None] - self.x, self.y[:, None] - self.y)
        self.pace = market.travel_min(self.nodes[:, None], self.nodes).sum() / across.sum()

    def detours(self, node: Ints, x: Floats, y: Floats) -> Floats:
        """[place, field], for places in the frame's units."""
        straight = self.pace * np.sqrt((x[:, None] - self.x) ** 2 + (y[:, None] - self.y) ** 2)
        there, back = (
            self.market.travel_min(node[:, None], self.nodes),
            self.market.travel_min(self.nodes, node[:, None]),
        )
        return np.hstack([there - straight, back - straight]) / DETOUR_MINUTES


def sides(market: Market, frame: Frame, courier_row: Ints, order_row: Ints, device: torch.device) -> Sides:
    landmarks = Landmarks(market, frame)
    parts = (*_courier_features(landmarks, courier_row), *_order_features(landmarks, order_row))
    return Sides(*(torch.from_numpy(part).to(device) for part in parts))


def _courier_features(landmarks: Landmarks, row: Ints) -> tuple[Floats, Floats]:
    market, frame = landmarks.market, landmarks.frame
    couriers, stops, prior, rules = market.couriers, market.couriers.stops, market.prior, market.rules
    # A courier who can take an offer holds at least one order fewer than the most.
    width = max((prior.capacity[1] + rules.queue - 1) * (1 + rules.offers_en_route), 1)
    planned, eta_min = stops.planned[row, :width], stops.eta_min[row, :width]
    left = np.where(planned, eta_min - market.minute, 0) / MINUTES
    low, high = prior.reservation

    def relative(price: Floats) -> Floats:
        return (price - (low + high) / 2) / max((high - low) / 2, 0.05)

    x, y = frame.place(market, couriers.x_km[row], couriers.y_km[row])
    courier = _columns(
        x,
        y,
        couriers.free_slots[row] / prior.capacity[1],
        couriers.load[row] / prior.capacity[1],
        couriers.leaves_in_min[row] / MINUTES,
        left.max(axis=1),
        min(market.minute / market.horizon_min, 1),
        ~couriers.shares[row],
        couriers.speed[row],
        couriers.capacity[row] / prior.capacity[1],
        relative(couriers.accepted_mean[row]),
        relative(couriers.refused_mean[row]),
    )
    courier = np.hstack([courier, landmarks.detours(couriers.node[row], x, y)], dtype=np.float32)

    x, y = frame.place(market, stops.x_km[row, :width], stops.y_km[row, :width])
    detours = np.zeros((*planned.shape, 2 * LANDMARKS), np.float32)
    detours[planned] = landmarks.detours(stops.node[row, :width][planned], x[planned], y[planned])
    route = _columns(
        x,
        y,
        planned,
        stops.is_pickup[row, :width],
        left,
        (eta_min - stops.placed_min[row, :width]) / rules.late_after_min,
        stops.price[row, :width],
    )
    return courier, np.concatenate([route, detours], axis=2)


def _order_features(landmarks: Landmarks, row: Ints) -> tuple[Floats, Floats]:
    market, frame = landmarks.market, landmarks.frame
    orders, summary = market.orders, market.summary
    pickup = frame.place(market, orders.pickup_x_km[row], orders.pickup_y_km[row])
    dropoff = frame.place(market, orders.dropoff_x_km[row], orders.dropoff_y_km[row])
    order = _columns(
        *pickup,
        *dropoff,
        (market.minute - orders.placed_min[row]) / MINUTES,
        (orders.ready_min[row] - market.minute) / MINUTES * (orders.ready_min[row] > orders.placed_min[row]),
        orders.direct_km[row] / frame.radius_km * 2,
    )
    ends = landmarks.detours(orders.pickup_node[row], *pickup), landmarks.detours(orders.dropoff_node[row], *dropoff)
    order = np.hstack([order, *ends], dtype=np.float32)
    level = np.r_[10 * summary.bands, summary.withholding, summary.orders_per_hour / 10] / max(summary.fleet, 1)
    level = np.r_[level, 1 - market.couriers.idle.sum() / max(len(market.couriers), 1)]
    return order, np.tile(level.astype(np.float32), (len(row), 1))


def quote_features(quotes: Quotes, value_scale: float, device: torch.device) -> torch.Tensor:
    minutes = quotes.pickup_min, quotes.wait_min, quotes.dropoff_min, quotes.work_min, quotes.delay_min
    money = quotes.base_pay / value_scale, quotes.reward() / value_scale
    return torch.from_numpy(_columns(*(column / MINUTES for column in minutes), quotes.late, *money)).to(device)


def _columns(*columns: np.ndarray | float) -> Floats:
    """What is withheld, or absent, becomes 0."""
    table = np.empty((*np.shape(columns[0]), len(columns)), np.float32)
    for at, column in enumerate(columns):
        table[..., at] = column
    table[np.isnan(table)] = 0
    return table
