"""Holding a solution against the benchmark's rules. It reads the files alone, and shares no code with the engine."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from waimai.model.errors import WaimaiError
from waimai.model.text import read_text
from waimai.scenarios.data.grubhub import Instance
from waimai.scenarios.results.grubhub_solution import ASSIGNMENTS, COURIERS, HEADERS, ORDERS


@dataclass(frozen=True)
class Stay:
    place: str
    arrived: float
    left: float


@dataclass(frozen=True)
class Bundle:
    where: str
    assigned: float
    picked: float
    orders: list[str]


def read_solution(folder: Path) -> dict[str, str]:
    for name in HEADERS:
        if not (folder / name).is_file():
            raise WaimaiError(f"{folder} has no {name}. A solution needs {', '.join(HEADERS)}.")
    return {name: read_text(folder / name) for name in HEADERS}


def check_solution(instance: Instance, files: Mapping[str, str]) -> dict[str, Any]:
    """Raise `WaimaiError` at the first broken rule. Returns the benchmark's figures."""
    return _Checker(instance).check(files)


class _Checker:
    def __init__(self, instance: Instance) -> None:
        self.parameters = instance.parameters
        self.half_counter, self.half_door = (
            self.parameters[f"{end} service minutes"] / 2 for end in ("pickup", "dropoff")
        )
        self.orders, self.couriers = (table.to_dict("index") for table in (instance.orders, instance.couriers))
        self.tick = 0.5 if self.half_counter % 1 or self.half_door % 1 else 1.0
        self.places = instance.restaurants.to_dict("index") | self.orders

    def check(self, files: Mapping[str, str]) -> dict[str, Any]:
        stays, bundles = self._stays(files), self._bundles(files)
        done: dict[str, tuple[float, float, str]] = {}
        for courier, theirs in bundles.items():
            done |= self._deliver(courier, sorted(theirs, key=lambda bundle: bundle.picked), iter(stays[courier]))
        for courier, visits in stays.items():
            doors = sorted(stay.place for stay in visits if stay.place in self.orders)
            carried = sorted(order for bundle in bundles[courier] for order in bundle.orders)
            _require(doors == carried, COURIERS, f"{courier} goes to a door with nothing to deliver there")
        unreported = dict(done)
        for where, (order, *times, courier) in _rows(files, ORDERS):
            _require(order in unreported, where, f"{order} is in no bundle, or is listed twice")
            known = self.orders[order]["placement_time"], self.orders[order]["ready_time"], *unreported.pop(order)
            given = *_times(times, where, self.tick), courier
            _require(given == known, where, f"by the other files this row is {known}")
        _require(not unreported, ORDERS, f"{next(iter(unreported), '')} is delivered but not listed")
        return self._figures(done)

    def _stays(self, files: Mapping[str, str]) -> dict[str, list[Stay]]:
        stays = {name: [Stay("0", courier["on_time"], math.inf)] for name, courier in self.couriers.items()}
        moving = None
        for where, (courier, departure, origin, destination) in _rows(files, COURIERS):
            _require(courier in stays, where, f"there is no courier {courier}")
            _require(destination in self.places, where, f"{destination} is no restaurant or order")
            _require(courier == moving or len(stays[courier]) == 1, where, f"{courier}'s moves are not together")
            moving = courier
            last, (left,) = stays[courier].pop(), _times([departure], where, self.tick)
            _require(origin == last.place, where, f"{courier} is at {last.place}, not {origin}")
            _require(left >= last.arrived, where, f"{courier} is not there to leave until {last.arrived:g}")
            ends = (self.couriers[courier] if name == "0" else self.places[name] for name in (origin, destination))
            minutes = math.ceil(
                math.dist(*((end["x"], end["y"]) for end in ends)) / self.parameters["meters_per_minute"]
            )
            stays[courier] += [Stay(origin, last.arrived, left), Stay(destination, left + minutes, math.inf)]
        return stays

    def _bundles(self, files: Mapping[str, str]) -> dict[str, list[Bundle]]:
        bundles, taken = defaultdict(list), set()
        for where, (assigned, picked, courier, *orders) in _rows(files, ASSIGNMENTS):
            _require(courier in self.couriers, where, f"there is no courier {courier}")
            for order in orders:
                _require(order in self.orders and order not in taken, where, f"{order} is unknown, or assigned twice")
                taken.add(order)
            times, rows = _times([assigned, picked], where, self.tick), [self.orders[order] for order in orders]
            bundle = Bundle(where, times[0], times[1], orders)
            _require(len({row["restaurant"] for row in rows}) == 1, where, "the bundle is from several restaurants")
            _require(bundle.assigned >= max(row["placement_time"] for row in rows), where, "an order is not yet placed")
            _require(bundle.picked >= bundle.assigned, where, "the pickup comes before the assignment")
            _require(bundle.picked <= self.couriers[courier]["off_time"], where, "the pickup comes after the shift")
            bundles[courier].append(bundle)
        return bundles

    def _deliver(
        self, courier: str, bundles: list[Bundle], stays: Iterator[Stay]
    ) -> dict[str, tuple[float, float, str]]:
        """Follow one courier's day. Returns each order's pickup time, drop-off time and courier."""
        done = {}
        for bundle in bundles:
            where, rows = bundle.where, [self.orders[order] for order in bundle.orders]
            stay = next(
                (stay for stay in stays if stay.left > bundle.picked - 1e-9 and stay.place == rows[0]["restaurant"]),
                None,
            )
            stay = _found(stay, where, f"{courier} is not at {rows[0]['restaurant']} with the last bundle delivered")
            earliest = max(stay.arrived + self.half_counter, *(row["ready_time"] for row in rows))
            _require(bundle.picked >= earliest, where, f"the pickup cannot be before {earliest:g}")
            _require(
                bundle.picked <= max(earliest, bundle.assigned + self.half_counter), where, "the pickup is put off"
            )
            _require(stay.left >= bundle.picked + self.half_counter, where, f"{courier} leaves the counter too soon")
            for order in bundle.orders:
                stay = _found(next(stays, None), where, f"{courier} never goes to {order}")
                _require(stay.place == order, where, f"{courier} goes to {stay.place}, where {order} is next")
                _require(stay.left >= stay.arrived + 2 * self.half_door, where, f"{courier} leaves {order} too soon")
                done[order] = bundle.picked, stay.arrived + self.half_door, courier
        return done

    def _figures(self, done: dict[str, tuple[float, float, str]]) -> dict[str, Any]:
        minutes = [dropped - self.orders[order]["placement_time"] for order, (_, dropped, _) in done.items()]
        earned: defaultdict[str, float] = defaultdict(float)
        for *_, courier in done.values():
            earned[courier] += self.parameters["pay per order"]
        per_minute = self.parameters["guaranteed pay per hour"] / 60
        return {
            "orders": len(self.orders),
            "delivered": len(done),
            "undelivered_share": 1 - len(done) / len(self.orders),
            "delivery_min": sum(minutes) / len(minutes) if minutes else None,
            "pay": sum(
                max(earned[name], per_minute * (row["off_time"] - row["on_time"]))
                for name, row in self.couriers.items()
            ),
        }


def _rows(files: Mapping[str, str], name: str) -> Iterator[tuple[str, list[str]]]:
    header, *lines = files[name].split("\n")
    _require(header.split() == HEADERS[name].split(), f"{name}, line 1", f"the header must be {HEADERS[name]!r}")
    width = len(header.split())
    for number, line in enumerate(lines, 2):
        if cells := line.split():
            fits = len(cells) == width or (name == ASSIGNMENTS and len(cells) > width)
            _require(fits, where := f"{name}, line {number}", f"there are {len(cells)} values, not {width}")
            yield where, cells


def _times(cells: list[str], where: str, tick: float) -> tuple[float, ...]:
    try:
        times = tuple(map(float, cells))
    except ValueError:
        times = (math.nan,)
    _require(all(map(math.isfinite, times)), where, "a time is not a number")
    _require(all((time / tick).is_integer() for time in times), where, "a time is not a whole minute")
    return times


def _found(stay: Stay | None, where: str, problem: str) -> Stay:
    if stay is None:
        raise WaimaiError(f"The solution breaks a rule. {where}: {problem}.")
    return stay


def _require(holds: bool, where: str, problem: str) -> None:
    if not holds:
        _found(None, where, problem)
