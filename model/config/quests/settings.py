"""The `[quest]` and `[battery]` tables."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from waimai.model.config.input_files import FileKind, InputFile, PolicyReference
from waimai.model.config.quests.automaton import Automaton, Edge
from waimai.model.config.quests.events import WORDS, Condition, possible_events
from waimai.model.config.sections import Amount, Latitude, Longitude, Minutes, Positive, Section, Share, as_span, rising

MOST_ZONES = 12
USUAL = "usual"
"""The behaviour of a follower who takes no notice of the quest."""

Charge = Annotated[float, Field(gt=0, le=1)]


class Point(Section):
    """A place.

    Attributes:
        lon: Its longitude, in degrees.
        lat: Its latitude, in degrees.
    """

    lon: Longitude
    lat: Latitude


class Battery(Section):
    """The batteries of the couriers' bikes.

    Attributes:
        range_km: The range of a full battery, in km. 0 is a fleet without batteries.
        charge: The share of a full battery that a courier starts with.
        reserve: At this share a usual courier takes no more offers, and rides to a station.
        flat_speed: A factor on the speed of a bike whose battery is flat.
        swap_min: How many minutes a swap takes.
        stations: How many swap stations are placed by street density, or else their places.
    """

    range_km: Amount = 0.0
    charge: Annotated[tuple[Charge, Charge], BeforeValidator(as_span), AfterValidator(rising)] = (0.4, 1.0)
    reserve: Share = 0.25
    flat_speed: Annotated[float, Field(ge=0.05, le=1)] = 0.3
    swap_min: Minutes = 2.0
    stations: Annotated[int, Field(ge=1, le=10_000)] | Annotated[list[Point], Field(min_length=1)] = 12


class Zone(Section):
    """A place that a quest names: a circle, or else an area.

    Attributes:
        lon: The longitude of the circle's centre, in degrees.
        lat: Its latitude, in degrees.
        km: The circle's radius, in km.
        area: A GeoJSON file of polygons.
    """

    lon: Longitude | None = None
    lat: Latitude | None = None
    km: Positive = 1.0
    area: Annotated[str, InputFile(FileKind.DATA, hashed_as="zone_{2}")] | None = None

    @model_validator(mode="after")
    def _check_one_shape(self) -> Self:
        is_circle = self.lon is not None and self.lat is not None and not self.area
        is_area = self.lon is None and self.lat is None and self.area
        if not (is_circle or is_area):
            raise ValueError("give `lon` and `lat` for a circle, or else a GeoJSON file as `area`")
        return self


class WrittenEdge(Section):
    """An edge of the quest's rule, with its condition still as text.

    Attributes:
        at: The state that it leaves, or "any".
        when: The condition that an event must meet, such as "picked and not home".
        to: The state that it leads to.
    """

    at: str
    when: str
    to: str

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, edge: Any) -> Any:
        if isinstance(edge, dict) and edge.keys() != {"at", "when", "to"}:
            raise ValueError(f'an edge has {", ".join(edge)}; write each as {{ at = "start", when = "…", to = "…" }}')
        return edge


def read_rule(edges: Iterable[Mapping[str, Any]], zones: Sequence[str], *, batteries: bool) -> Automaton:
    """The automaton of edges that are written as in a scenario. A faulty rule raises `ValueError`."""
    parsed = [Edge(edge["at"], Condition.parse(edge["when"], zones), edge["to"]) for edge in edges]
    return Automaton(parsed, possible_events(zones, batteries=batteries))


class Quest(Section):
    """A bonus that the platform pays for a sequence of events in one shift.

    Attributes:
        zones: The places that the rule names.
        edges: The rule. Without edges there is no quest.
        bonus: What a courier is paid for winning, in the scenario's currency.
        home_km: A courier is at home within so many km of it, in a straight line.
        hidden: Whether followers learn only that the quest was won or lost, and not its rule.
        followers: The share of the fleet that follows `behaviour`.
        behaviour: How they decide: a built-in name, a training folder or a class of the user's.
        wait_min: How many minutes an idle follower waits before deciding again.
    """

    zones: Annotated[dict[str, Zone], Field(max_length=MOST_ZONES)] = Field(default={})
    edges: Annotated[list[WrittenEdge], Field(max_length=200)] = Field(default=[])
    bonus: Amount = 0.0
    home_km: Positive = 0.5
    hidden: bool = False
    followers: Share = 0.2
    behaviour: PolicyReference = USUAL
    wait_min: Positive = 4.0

    def automaton(self, *, batteries: bool) -> Automaton:
        """The rule, over the events that can happen with or without batteries."""
        return read_rule(map(dict, self.edges), list(self.zones), batteries=batteries)

    @field_validator("zones", mode="before")
    @classmethod
    def _drop_false_zones(cls, zones: Any) -> Any:
        """`NAME = false` drops a zone that is inherited."""
        if not isinstance(zones, dict):
            return zones
        return {name: zone for name, zone in zones.items() if zone is not False}

    @field_validator("zones")
    @classmethod
    def _check_zone_names(cls, zones: dict[str, Zone]) -> dict[str, Zone]:
        for name in zones:
            if not re.fullmatch(r"\w+", name) or name in (*WORDS, "and", "or", "not"):
                raise ValueError(f"{name!r} cannot name a zone; use one word that is not an event's, such as old_town")
        return zones

    @field_validator("edges")
    @classmethod
    def _check_rule(cls, edges: list[WrittenEdge], earlier: ValidationInfo) -> list[WrittenEdge]:
        if edges and "zones" in earlier.data:
            read_rule(map(dict, edges), list(earlier.data["zones"]), batteries=True).check_whole()
        return edges
