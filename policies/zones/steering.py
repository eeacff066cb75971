"""Levers laid over any dispatch policy. All of it goes by the `Market`, so it learns nothing that is withheld."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.errors import WaimaiError
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.market import Market
from waimai.policies.zones.settings import ControlConfig
from waimai.policies.zones.view import FORECAST_STEPS, Levers, ZoneView
from waimai.policies.zones.zones import Zones


class Controller(Protocol):
    def steer(self, view: ZoneView) -> Levers: ...


@dataclass(frozen=True, eq=False)
class Board:
    """What is known before a run. `forecast` is [step, zone]."""

    settings: ControlConfig
    zones: Zones
    forecast: Floats
    usual_orders: float

    @property
    def steps(self) -> int:
        return len(self.forecast)


class Steered:
    """A policy. Without a `controller`, its caller takes a `look` and calls `turn` whenever a step `is_due`."""

    def __init__(self, board: Board, dispatcher: Any, controller: Controller | None = None) -> None:
        self.board, self.dispatcher, self.controller = board, dispatcher, controller
        self.step, self.newest, self.placed = 0, -1, np.zeros(len(board.zones))
        self.levers, self.pulling = np.tile(np.array(Levers())[:, None], len(board.zones)), False
        self.sent: dict[int, int] = {}
        self.rng: np.random.Generator | None = None

    def reset(self) -> None:
        for part in (self.dispatcher, self.controller):
            getattr(part, "reset", lambda: None)()

    def is_due(self, minute: float) -> bool:
        return self.step < self.board.steps and minute >= self.step * self.board.settings.every_min - 1e-9

    def look(self, market: Market) -> ZoneView:
        self._count(market)
        couriers, stops = market.couriers, market.couriers.stops
        last = stops.node[np.arange(len(couriers)), stops.planned.sum(axis=1) - 1]
        zone = self._zone(market, np.where(stops.planned[:, 0], last, couriers.node))
        for row in np.flatnonzero(couriers.idle & (couriers.leaves_in_min > 1e-6)).tolist():
            zone[row] = self.sent.get(couriers.id.item(row), zone[row])
        counts = (zone[couriers.idle], zone[~couriers.idle], self._zone(market, market.orders.pickup_node))
        idle, coming, backlog = (np.bincount(part, minlength=len(self.placed)).astype(float) for part in counts)
        ahead = self.board.forecast[self.step : self.step + FORECAST_STEPS]
        forecast = np.pad(ahead, ((0, FORECAST_STEPS - len(ahead)), (0, 0))).T
        view = ZoneView(idle, coming, backlog, self.placed.copy(), forecast, self.step / self.board.steps)
        return view.blurred(noise, self._rng(market)) if (noise := self.board.settings.noise) else view

    def turn(self, levers: Levers) -> None:
        """Begin a step."""
        try:
            values = np.array([np.broadcast_to(lever, len(self.placed)) for lever in Levers(*levers)], float)
        except (TypeError, ValueError):
            values = np.full((3, 1), np.nan)
        if not np.isfinite(values).all() or (values[:2] < 0).any():
            raise WaimaiError(
                f"The levers must be a price and hold_min of 0 or more, and a pull: each one number, or one for "
                f"each of the {len(self.placed)} zones."
            )
        self.levers, self.step, self.pulling = values, self.step + 1, bool(np.ptp(values[2]))
        self.placed[:] = 0

    def dispatch(self, market: Market) -> Any:
        self._count(market)
        if self.controller and self.is_due(market.minute):
            self.turn(self.controller.steer(self.look(market)))
        (price, hold_min, _), orders = self.levers, market.orders
        zone = self._zone(market, orders.pickup_node)
        last_call = orders.expires_min - 2 * market.rules.dispatch_every
        shown = (market.minute >= np.minimum(orders.placed_min + hold_min[zone], last_call)) | (hold_min[zone] == 0)
        if (made := self.dispatcher.dispatch(market if shown.all() else market.only(orders.id[shown]))) is None:
            return made  # For the engine to refuse.
        factor = dict(zip(orders.id.tolist(), price[zone].tolist(), strict=True))
        decisions = [_priced(decision, factor) for decision in made]
        if self.pulling and market.rules.moves:
            decisions += self._pull(market, [getattr(decision, "courier", -1) for decision in decisions])
        self.pulling = False
        return decisions

    def _pull(self, market: Market, busy: list[Any]) -> list[Move]:
        """Once a step. A courier draws a zone by its gain over theirs, and goes with the best gain as the chance."""
        couriers, zones, rng = market.couriers, self.board.zones, self._rng(market)
        rows = np.flatnonzero(couriers.idle & (couriers.leaves_in_min < 1e-6) & ~np.isin(couriers.id, busy))
        pull = self.levers[2].clip(-1, 1)
        gain = (pull - pull[:, None] - zones.apart_min / self.board.settings.pull_min).clip(0, None)
        gain = gain[self._zone(market, couriers.node[rows])]
        going = rng.random(len(rows)) < gain.max(axis=1)
        target = (gain**2 / rng.exponential(size=gain.shape)).argmax(axis=1)[going]
        movers = couriers.id[rows[going]].tolist()
        self.sent |= dict(zip(movers, target.tolist(), strict=True))
        return list(map(Move, movers, zones.spots[target, rng.integers(zones.spots.shape[1], size=len(target))]))

    def _count(self, market: Market) -> None:
        orders = market.orders
        if len(new := orders.pickup_node[orders.id > self.newest]):
            np.add.at(self.placed, self._zone(market, new), 1)
            self.newest = orders.id[-1]

    def _zone(self, market: Market, nodes: Ints) -> Ints:
        return self.board.zones.of_node[market.travel_table(nodes)[1]]

    def _rng(self, market: Market) -> np.random.Generator:
        """Apart from the dispatcher's, so that levers at rest leave its run as it was."""
        self.rng = self.rng or market.rng.spawn(1)[0]
        return self.rng


def _priced(decision: Any, factor: dict[Any, float]) -> Any:
    """What is malformed is left for the engine to explain."""
    try:
        by = factor[decision.orders[0]] if isinstance(decision, Offer) else 1
        return decision if by == 1 else replace(decision, price=decision.price * by)
    except (TypeError, LookupError):
        return decision
