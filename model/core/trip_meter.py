"""Measuring the minutes and km of couriers' trips, and sharing them among the offers that made up each trip."""

from collections import defaultdict, deque
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from waimai.model.core.log import KINDS, Stop
from waimai.model.core.spans import within
from waimai.model.economics.component import WorkEvents
from waimai.model.market.quotes import LEAST_WORK_MIN

if TYPE_CHECKING:
    from waimai.model.core.model import Model


class Leg(NamedTuple):
    """A ride from one stop to the next."""

    start_min: float
    end_min: float
    km: float


class Trip(NamedTuple):
    """An unbroken spell of engaged time. `number` is its place in the log."""

    number: int
    courier: int
    start_min: float
    end_min: float


class AcceptedOffer(NamedTuple):
    """It belongs to its courier's first trip whose number is `first_trip` or more."""

    number: int
    first_trip: int
    orders: list[int]
    work_min: float
    pay: float


class TripMeter:
    """Reads what is new in a model's log at each call, so that reading in every round costs no more than reading once.

    Attributes:
        engaged_min: Each courier's minutes on the trips that have been measured.
        engaged_km: Their km on those.
    """

    def __init__(self, model: "Model") -> None:
        self._model = model
        self.engaged_min = np.zeros(len(model.fleet))
        self.engaged_km = np.zeros(len(model.fleet))
        self._stops_read = self._trips_read = self._rounds_read = self._offers_read = 0
        self._last_stop: dict[int, Stop] = {}
        self._legs: dict[int, list[Leg]] = defaultdict(list)
        self._offers: dict[int, deque[AcceptedOffer]] = defaultdict(deque)
        self._unmeasured: list[Trip] = []

    def measure(self) -> WorkEvents:
        """Measure the trips that have ended since the last call, and return the work of their offers."""
        self._read_stops()
        self._read_offers()
        rows = []
        for trip in self._ended_trips():
            minutes = trip.end_min - trip.start_min
            km = self._take_km(trip)
            self.engaged_min[trip.courier] += minutes
            self.engaged_km[trip.courier] += km

            # Offers' added work sums to the trip as quoted, so sharing by it counts each overlap once.
            offers = self._take_offers(trip)
            quoted_min = sum(offer.work_min for offer in offers)
            for offer in offers:
                part = offer.work_min / quoted_min
                work = (part * minutes, part * km, offer.pay, 1 / len(offer.orders))
                rows += [(trip.end_min, trip.courier, order, offer.number, *work) for order in offer.orders]
        return self._as_events(np.reshape(rows, (-1, 8)).astype(float))

    def _read_stops(self) -> None:
        new = self._model.log.stops(self._stops_read).tolist()
        stops = [Stop(courier, KINDS[kind], *rest) for courier, kind, *rest in new]
        self._stops_read += len(stops)
        rides = []
        for stop in stops:
            if stop.kind != "start" and stop.courier in self._last_stop:
                rides.append((self._last_stop[stop.courier], stop))
            self._last_stop[stop.courier] = stop
        if not rides:
            return
        origin, destination = np.array([(last.node, stop.node) for last, stop in rides]).T
        for (last, stop), km in zip(rides, self._model.city.router.km(origin, destination).tolist(), strict=True):
            if km:
                self._legs[stop.courier].append(Leg(last.leave_min, stop.arrive_min, km))

    def _read_offers(self) -> None:
        log = self._model.log
        new = slice(self._rounds_read, None)
        for offers, first_trip in zip(log.rounds[new], log.trips_before_round[new], strict=True):
            for row in np.flatnonzero(offers.accepted).tolist():
                orders = [order for order in offers.orders[row].tolist() if order >= 0]
                work_min = max(offers.work_min.item(row), LEAST_WORK_MIN)
                offer = AcceptedOffer(self._offers_read + row, first_trip, orders, work_min, offers.pay.item(row))
                self._offers[offers.courier.item(row)].append(offer)
            self._offers_read += len(offers.minute)
        self._rounds_read = len(log.rounds)

    def _ended_trips(self) -> list[Trip]:
        """A trip that a cancellation ends in mid-street waits for the next stop, which tells how long the leg was."""
        new = self._model.log.trips[self._trips_read :]
        trips = self._unmeasured + [Trip(number, *trip) for number, trip in enumerate(new, self._trips_read)]
        self._trips_read += len(new)
        ended: list[Trip] = []
        self._unmeasured = []
        for trip in trips:
            is_known = not self._model.running or self._last_stop[trip.courier].leave_min >= trip.end_min
            (ended if is_known else self._unmeasured).append(trip)
        return ended

    def _take_km(self, trip: Trip) -> float:
        """A leg that the trip covers in part, such as a move on which an offer came, counts by its share of time."""
        legs = self._legs[trip.courier]
        self._legs[trip.courier] = [leg for leg in legs if leg.end_min > trip.end_min]
        km = 0.0
        for leg in legs:
            shared_min = min(leg.end_min, trip.end_min) - max(leg.start_min, trip.start_min)
            if shared_min > 0:
                km += leg.km * shared_min / (leg.end_min - leg.start_min)
        return km

    def _take_offers(self, trip: Trip) -> list[AcceptedOffer]:
        waiting = self._offers[trip.courier]
        offers = []
        while waiting and waiting[0].first_trip <= trip.number:
            offers.append(waiting.popleft())
        return offers

    def _as_events(self, rows: np.ndarray) -> WorkEvents:
        minute, *numbers, engaged_min, engaged_km, pay, share = rows.T
        courier, order, offer = (column.astype(int) for column in numbers)
        return WorkEvents(
            kind="worked",
            minute=minute,
            courier=courier,
            order=order,
            offer=offer,
            scored=within(self._model.book.placed_min[order], self._model.config.scored_span),
            sequence=order,
            engaged_min=engaged_min,
            engaged_km=engaged_km,
            pay=pay,
            share=share,
        )
