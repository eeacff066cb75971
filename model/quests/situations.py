"""What a courier knows when they have to decide, and what they may do."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.config.quests.events import Event
from waimai.model.config.simulation import SimulationConfig
from waimai.model.quests.places import Places

if TYPE_CHECKING:
    from waimai.model.core.model import Model, Offered

ACCEPT, REFUSE, WAIT, FIRST_RIDE = range(4)
UNIT_MIN, UNIT_KM, MOST_SEEN = 20.0, 10.0, 5.0
RIVAL_KM = 0.75  # A courier knows of the idle ones so near to them, and to each target.


@dataclass(frozen=True, eq=False)
class Situations:
    """A row for each follower who has to decide in this round."""

    courier: Ints
    minute: float
    seen: Floats
    """[row, one of `features`]."""
    allowed: Bools
    """[row, one of `actions`]."""
    events: list[list[Event]]
    """Those since the courier last decided."""
    state: list[str] | None
    """Of the quest, unless its rule is hidden."""
    features: tuple[str, ...]
    actions: tuple[str, ...]


class Behaviour(Protocol):
    """Built afresh for each episode, and shared by its followers."""

    def act(self, situations: Situations) -> ArrayLike:
        """The number of an allowed action for each row."""


def targets_of(config: SimulationConfig) -> list[str]:
    return [*config.quest.zones, "home", *["station"] * bool(config.battery.range_km)]


def actions_of(config: SimulationConfig) -> tuple[str, ...]:
    return ("accept", "refuse", "wait", *(f"ride_{target}" for target in targets_of(config)))


def features_of(config: SimulationConfig) -> tuple[str, ...]:
    """A plan is told twice: as it stands, and under `offer_` as it would be with the offer."""
    places, batteries = [*config.quest.zones, "home"], bool(config.battery.range_km)
    plan = ["orders", *(f"{part}_{place}" for part in ("picks", "drops", "ends") for place in places)]
    plan += [*(f"min_to_{target}" for target in targets_of(config)), *["spare_km"] * batteries]
    own = ["shift_left", "x", "y", "reservation", "waited_min", "slack_min", "late", "rivals"]
    own += [*(f"rivals_{target}" for target in targets_of(config)), *["charge_km"] * batteries]
    terms = ["offered", "offer_work_min", "offer_slack_min", "offer_late", "offer_wage"]
    return (*own, *plan, *terms, *(f"offer_{name}" for name in plan))


def look(
    model: "Model", places: Places, rows: Ints, offered: "Offered | None", job: Ints, waited_min: Floats
) -> tuple[Floats, Ints]:
    """The features, and the node of each target. `job` is each courier's row among the offers, or -1."""
    fleet, roads, has = model.fleet, model.city.roads, np.flatnonzero(job >= 0)
    stops, terms = fleet.stops_ahead(rows), np.zeros((len(rows), 5))
    if offered and len(has):
        job, felt = job[has], offered.felt
        stops = np.vstack([stops, fleet.route_with(rows[has], offered.orders[job], offered.routes[job])])
        slack_min = model.book.due_min[offered.orders[job, 0]] - model.minute - felt.dropoff_min[job]
        wage = offered.felt_wage[job] / fleet.reservation[rows[has]] - 1
        terms[has] = np.column_stack(
            [has >= 0, felt.work_min[job] / UNIT_MIN, slack_min / UNIT_MIN, felt.late[job], wage]
        )
    twice = np.r_[rows, rows[has]]
    last_stop = np.array([model.couriers[row].last_node for row in twice.tolist()])
    charge_km = (fleet.charge_km[twice] - model.city.router.km(last_stop, fleet.node[twice])).clip(0, None)
    plans, targets = _plans(model, places, twice, stops, charge_km)
    with_offer = np.zeros_like(plans[: len(rows)])
    with_offer[has] = plans[len(rows) :]
    left_min = np.minimum(fleet.planned_end_min[rows], model.config.scored_span[1]) - model.minute
    own = [left_min / model.config.minutes, roads.xy_km[fleet.node[rows]] / np.abs(roads.xy_km).max()]
    rivals = _rivals(model, rows, np.column_stack([fleet.node[rows], targets[: len(rows)]]))
    own += [2 * (fleet.reservation[rows] - 1), waited_min / UNIT_MIN, *_punctuality(model, rows), np.log1p(rivals)]
    own += [charge_km[: len(rows)] / UNIT_KM] * bool(len(places.stations))
    seen = np.column_stack([*own, plans[: len(rows)], terms, with_offer])
    return seen.clip(-MOST_SEEN, MOST_SEEN).astype(np.float32), targets[: len(rows)]


def _rivals(model: "Model", rows: Ints, nodes: Ints) -> Ints:
    """The other idle couriers near each of a courier's `nodes`."""
    fleet, xy_km = model.fleet, model.city.roads.xy_km
    idle = (fleet.done == fleet.planned) & fleet.online(model.minute)
    oneself = idle[rows, None] & (np.linalg.norm(xy_km[nodes] - xy_km[fleet.node[rows], None], axis=2) <= RIVAL_KM)
    return KDTree(xy_km[fleet.node[idle]]).query_ball_point(xy_km[nodes], RIVAL_KM, return_length=True) - oneself


def _punctuality(model: "Model", rows: Ints) -> tuple[Floats, Ints]:
    """By the platform's estimates: the least time to spare at a door, and how many orders will be late."""
    stops, who = model.observe().couriers.stops, model.observed_couriers()
    at = (rising := who.argsort())[who.searchsorted(rows, sorter=rising)]
    due_min = stops.placed_min[at] + model.config.rules.late_after_min
    slack_min = np.where(stops.planned[at] & ~stops.is_pickup[at], due_min - stops.eta_min[at], np.inf)
    return np.minimum(slack_min.min(axis=1) / UNIT_MIN, 1), (slack_min < 0).sum(axis=1)


def _plans(model: "Model", places: Places, rows: Ints, stops: Ints, charge_km: Floats) -> tuple[Floats, Ints]:
    router, fleet = model.city.router, model.fleet
    nodes = fleet.places_ahead(rows, stops, model.book.stop_node)
    within = np.dstack(
        [places.zone[nodes, None] == np.arange(len(places.names)), places.near_home(rows[:, None], nodes)]
    )
    picks, drops = (stops >= 0) & (stops % 2 == 0), (stops >= 0) & (stops % 2 == 1)
    counts = [(within[:, 1:] & kind[:, :, None]).sum(axis=1) for kind in (picks, drops)]
    targets, spare = [places.spots[rows], places.home[rows]], []
    if len(places.stations):
        targets.append(station := places.nearest_station(nodes[:, -1]))
        km = router.km(nodes.ravel(), np.column_stack([nodes[:, 1:], station]).ravel()).reshape(nodes.shape)
        spare.append((charge_km - km.sum(axis=1)) / UNIT_KM)
    target = np.column_stack(targets)
    minutes = router.minutes(nodes[:, -1:], target) / fleet.speed[rows, None] / UNIT_MIN
    return np.column_stack([drops.sum(axis=1) / 2, *counts, within[:, -1], minutes, *spare]), target
