"""A courier with a battery or a quest, who therefore has rides of their own to make."""

from typing import TYPE_CHECKING

import numpy as np

from waimai.model.config.quests.events import ARRIVED, FLAT, LATE, ON_TIME, PICKED, STATION, Event
from waimai.model.core.courier import Courier
from waimai.model.quests.places import Places

if TYPE_CHECKING:
    from waimai.model.core.model import Model


class Rider(Courier):
    """From choosing an `errand` until it is done, they are out of the market. Accepted orders come first."""

    def __init__(self, model: "Model", row: int, places: Places) -> None:
        super().__init__(model, row)
        self.places, self.battery, self.last_node = places, model.config.battery, -1
        self.errand: int | None = None
        self.swaps_there, self.errand_since, self.paced = False, 0.0, True

    def leave_for(self, node: int, *, swap: bool) -> None:
        self.errand, self.swaps_there, self.errand_since = node, swap, self.model.minute
        self.fleet.away_until_min[self.row] = np.inf
        self.send(node)

    def send(self, node: int | None) -> None:
        super().send(node if self.errand is None else self.errand)

    def pace(self, target: int, minute: float) -> float:
        """A leg on which the battery runs out is ridden at its mean speed."""
        usual = super().pace(target, minute)
        if not self.battery.range_km or (km := self._km(self.fleet.node[self.row], target)) == 0:
            return usual
        powered = min(self.fleet.charge_km[self.row] / km, 1.0)
        return usual / (powered + (1 - powered) / self.battery.flat_speed)

    def end_ride(self, node: int, arrive: float) -> float:
        if self.errand is None:
            return super().end_ride(node, arrive)
        leave = arrive + self.battery.swap_min * self.swaps_there
        self.log.own_rides.append((self.row, max(self.errand_since, self.served_until), leave))
        self.note("swap" if self.swaps_there else "move", -1, node, arrive, leave)
        self.errand = None
        self.fleet.since_min[self.row] = self.fleet.away_until_min[self.row] = self.served_until = leave
        return leave

    def note(self, kind: str, order: int, node: int, arrive: float, leave: float) -> None:
        super().note(kind, order, node, arrive, leave)
        row, charge_km = self.row, self.fleet.charge_km
        if self.battery.range_km and charge_km[row] and self.last_node not in (-1, node):
            charge_km[row] = max(charge_km[row] - self._km(self.last_node, node), 0.0)
            if not charge_km[row]:
                self._tell(FLAT, arrive)
        self.last_node = node
        if kind == "swap":
            charge_km[row] = self.battery.range_km
            self._tell(STATION, leave)
        elif kind == "pickup":
            self._tell(PICKED | self.places.words(row, node), self.book.picked_min[order])
        elif kind == "dropoff":
            minute = (arrive + leave) / 2
            self._tell(
                (LATE if self.model.book.is_late(order, minute) else ON_TIME) | self.places.words(row, node), minute
            )
        elif kind == "move":
            self._tell(ARRIVED | self.places.words(row, node), arrive)

    def _tell(self, event: Event, minute: float) -> None:
        if self.model.quest:
            self.model.quest.record(self.row, event, minute)

    def _km(self, origin: int, destination: int) -> float:
        return self.model.city.router.km(np.array([origin]), np.array([destination])).item()


def swap_low_batteries(model: "Model", places: Places) -> None:
    """Followers decide that for themselves."""
    fleet, battery = model.fleet, model.config.battery
    low = (fleet.charge_km <= battery.reserve * battery.range_km) & (fleet.charge_km < battery.range_km)
    rows = np.flatnonzero(low & fleet.online(model.minute) & ~fleet.steering)
    if len(rows) and model.minute < model.config.end_min:
        ends = fleet.places_ahead(rows, fleet.stops_ahead(rows), model.book.stop_node)[:, -1]
        for row, station in zip(rows.tolist(), places.nearest_station(ends).tolist(), strict=True):
            model.couriers[row].leave_for(station, swap=True)
