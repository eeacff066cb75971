"""Checking a solution against the Grubhub benchmark's rules.

The checker reads only the instance and the solution's files. It shares no code with the engine, not even the formula
for pay, so that it can catch the engine's mistakes. All times are minutes from the start of the day.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from waimai.model.errors import WaimaiError
from waimai.scenarios.data.grubhub import Instance
from waimai.scenarios.results.grubhub_solution import ASSIGNMENTS, COURIERS, HEADERS, ORDERS, START_PLACE


class Stay(NamedTuple):
    """A courier's time at one place. The last stay of the day never ends."""

    place: str
    arrived_min: float
    left_min: float = math.inf


class Bundle(NamedTuple):
    """Orders that are picked up together, in the order of their delivery. `where` is the file and line."""

    where: str
    assigned_min: float
    picked_min: float
    orders: list[str]


class Delivery(NamedTuple):
    """When an order was picked up and dropped off, and by whom."""

    picked_min: float
    dropped_min: float
    courier: str


def check_solution(instance: Instance, files: Mapping[str, str]) -> dict[str, Any]:
    """Check the text of the three solution files, and raise `WaimaiError` at the first broken rule.

    Returns:
        The benchmark's figures: `orders`, `delivered`, `undelivered_share`, `delivery_min` and `pay`.
    """
    return _Checker(instance).check(files)


class _Checker:
    def __init__(self, instance: Instance) -> None:
        self.parameters = instance.parameters
        self.half_counter_min = self.parameters["pickup service minutes"] / 2
        self.half_door_min = self.parameters["dropoff service minutes"] / 2
        # Times are whole minutes, unless half a service is not.
        self.tick_min = 0.5 if self.half_counter_min % 1 or self.half_door_min % 1 else 1.0
        self.orders = instance.orders.to_dict("index")
        self.couriers = instance.couriers.to_dict("index")
        self.places = instance.restaurants.to_dict("index") | self.orders

    def check(self, files: Mapping[str, str]) -> dict[str, Any]:
        stays = self._read_stays(files)
        bundles = self._read_bundles(files)
        deliveries: dict[str, Delivery] = {}
        for courier, own_bundles in bundles.items():
            deliveries |= self._follow_courier(courier, own_bundles, stays[courier])
        for courier, own_stays in stays.items():
            self._check_doors(courier, bundles.get(courier, []), own_stays)
        self._check_orders_file(files, deliveries)
        return self._metrics(deliveries)

    def _read_stays(self, files: Mapping[str, str]) -> dict[str, list[Stay]]:
        """Turn each courier's moves into the stays between them."""
        stays = {name: [Stay(START_PLACE, courier["on_time"])] for name, courier in self.couriers.items()}
        previous_courier = None
        for where, (courier, departure, origin, destination) in _rows(files, COURIERS):
            _require(courier in stays, where, f"there is no courier {courier}")
            _require(destination in self.places, where, f"{destination} is no restaurant or order")
            is_first_move = len(stays[courier]) == 1
            _require(courier == previous_courier or is_first_move, where, f"{courier}'s moves are not together")
            previous_courier = courier

            last = stays[courier][-1]
            (left_min,) = self._parse_times([departure], where)
            _require(origin == last.place, where, f"{courier} is at {last.place}, not {origin}")
            _require(left_min >= last.arrived_min, where, f"{courier} is not there to leave until {last.arrived_min:g}")
            stays[courier][-1] = last._replace(left_min=left_min)
            stays[courier].append(Stay(destination, left_min + self._ride_min(courier, origin, destination)))
        return stays

    def _ride_min(self, courier: str, origin: str, destination: str) -> int:
        metres = math.dist(self._position(courier, origin), self._position(courier, destination))
        return math.ceil(metres / self.parameters["meters_per_minute"])

    def _position(self, courier: str, place: str) -> tuple[float, float]:
        row = self.couriers[courier] if place == START_PLACE else self.places[place]
        return row["x"], row["y"]

    def _read_bundles(self, files: Mapping[str, str]) -> dict[str, list[Bundle]]:
        """The bundles of each courier who has any."""
        bundles = defaultdict(list)
        assigned_orders = set()
        for where, (assigned, picked, courier, *orders) in _rows(files, ASSIGNMENTS):
            _require(courier in self.couriers, where, f"there is no courier {courier}")
            for order in orders:
                is_open = order in self.orders and order not in assigned_orders
                _require(is_open, where, f"{order} is unknown, or assigned twice")
                assigned_orders.add(order)

            assigned_min, picked_min = self._parse_times([assigned, picked], where)
            restaurants = {self.orders[order]["restaurant"] for order in orders}
            last_placed_min = max(self.orders[order]["placement_time"] for order in orders)
            _require(len(restaurants) == 1, where, "the bundle is from several restaurants")
            _require(assigned_min >= last_placed_min, where, "an order is not yet placed")
            _require(picked_min >= assigned_min, where, "the pickup comes before the assignment")
            _require(picked_min <= self.couriers[courier]["off_time"], where, "the pickup comes after the shift")
            bundles[courier].append(Bundle(where, assigned_min, picked_min, orders))
        return bundles

    def _follow_courier(self, courier: str, bundles: list[Bundle], stays: list[Stay]) -> dict[str, Delivery]:
        """Go through one courier's day, and return the delivery of each of their orders."""
        deliveries = {}
        stays_ahead = iter(stays)
        for bundle in sorted(bundles, key=lambda bundle: bundle.picked_min):
            at_counter = self._skip_to_pickup(courier, bundle, stays_ahead)
            self._check_pickup(courier, bundle, at_counter)
            for order in bundle.orders:
                at_door = next(stays_ahead, None)
                if at_door is None:
                    raise _broken_rule(bundle.where, f"{courier} never goes to {order}")
                _require(
                    at_door.place == order, bundle.where, f"{courier} goes to {at_door.place}, where {order} is next"
                )
                served_min = at_door.arrived_min + 2 * self.half_door_min
                _require(at_door.left_min >= served_min, bundle.where, f"{courier} leaves {order} too soon")
                deliveries[order] = Delivery(bundle.picked_min, at_door.arrived_min + self.half_door_min, courier)
        return deliveries

    def _skip_to_pickup(self, courier: str, bundle: Bundle, stays_ahead: Iterator[Stay]) -> Stay:
        restaurant = self.orders[bundle.orders[0]]["restaurant"]
        for stay in stays_ahead:
            if stay.place == restaurant and stay.left_min > bundle.picked_min - 1e-9:
                return stay
        raise _broken_rule(bundle.where, f"{courier} is not at {restaurant} with the last bundle delivered")

    def _check_pickup(self, courier: str, bundle: Bundle, stay: Stay) -> None:
        last_ready_min = max(self.orders[order]["ready_time"] for order in bundle.orders)
        earliest_min = max(stay.arrived_min + self.half_counter_min, last_ready_min)
        # A courier who was already waiting there may take half a service from the assignment.
        latest_min = max(earliest_min, bundle.assigned_min + self.half_counter_min)
        served_min = bundle.picked_min + self.half_counter_min
        _require(bundle.picked_min >= earliest_min, bundle.where, f"the pickup cannot be before {earliest_min:g}")
        _require(bundle.picked_min <= latest_min, bundle.where, "the pickup is put off")
        _require(stay.left_min >= served_min, bundle.where, f"{courier} leaves the counter too soon")

    def _check_doors(self, courier: str, bundles: list[Bundle], stays: list[Stay]) -> None:
        doors = [stay.place for stay in stays if stay.place in self.orders]
        carried = []
        for bundle in bundles:
            carried += bundle.orders
        _require(sorted(doors) == sorted(carried), COURIERS, f"{courier} goes to a door with nothing to deliver there")

    def _check_orders_file(self, files: Mapping[str, str], deliveries: dict[str, Delivery]) -> None:
        """The orders file must list each delivery once, with the times that the other two files imply."""
        unlisted = dict(deliveries)
        for where, (order, *times, courier) in _rows(files, ORDERS):
            _require(order in unlisted, where, f"{order} is in no bundle, or is listed twice")
            row = self.orders[order]
            expected = (row["placement_time"], row["ready_time"], *unlisted.pop(order))
            given = (*self._parse_times(times, where), courier)
            _require(given == expected, where, f"by the other files this row is {expected}")
        if unlisted:
            raise _broken_rule(ORDERS, f"{next(iter(unlisted))} is delivered but not listed")

    def _parse_times(self, cells: list[str], where: str) -> list[float]:
        try:
            times = [float(cell) for cell in cells]
        except ValueError:
            raise _broken_rule(where, "a time is not a number") from None
        _require(all(math.isfinite(time) for time in times), where, "a time is not a number")
        _require(all((time / self.tick_min).is_integer() for time in times), where, "a time is not a whole minute")
        return times

    def _metrics(self, deliveries: dict[str, Delivery]) -> dict[str, Any]:
        delivery_min = [
            delivery.dropped_min - self.orders[order]["placement_time"] for order, delivery in deliveries.items()
        ]
        return {
            "orders": len(self.orders),
            "delivered": len(deliveries),
            "undelivered_share": 1 - len(deliveries) / len(self.orders),
            "delivery_min": sum(delivery_min) / len(delivery_min) if delivery_min else None,
            "pay": self._total_pay(deliveries),
        }

    def _total_pay(self, deliveries: dict[str, Delivery]) -> float:
        """Each courier gets the larger of their pay for orders and the guarantee for their shift."""
        earned: defaultdict[str, float] = defaultdict(float)
        for delivery in deliveries.values():
            earned[delivery.courier] += self.parameters["pay per order"]
        guarantee_per_min = self.parameters["guaranteed pay per hour"] / 60
        paid = []
        for name, courier in self.couriers.items():
            shift_min = courier["off_time"] - courier["on_time"]
            paid.append(max(earned[name], guarantee_per_min * shift_min))
        return sum(paid)


def _rows(files: Mapping[str, str], name: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the place ("FILE, line N") and the values of each line of a file, after its header."""
    header, *lines = files[name].split("\n")
    columns = HEADERS[name].split()
    _require(header.split() == columns, f"{name}, line 1", f"the header must be {HEADERS[name]!r}")
    for number, line in enumerate(lines, 2):
        cells = line.split()
        if not cells:
            continue
        where = f"{name}, line {number}"
        lists_several_orders = name == ASSIGNMENTS and len(cells) > len(columns)
        if len(cells) != len(columns) and not lists_several_orders:
            raise _broken_rule(where, f"there are {len(cells)} values, not {len(columns)}")
        yield where, cells


def _require(holds: bool, where: str, problem: str) -> None:
    if not holds:
        raise _broken_rule(where, problem)


def _broken_rule(where: str, problem: str) -> WaimaiError:
    return WaimaiError(f"The solution breaks a rule. {where}: {problem}.")
