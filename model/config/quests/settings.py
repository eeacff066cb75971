"""The `[quest]` and `[battery]` tables."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from waimai.model.config.quests.automaton import Automaton, Edge
from waimai.model.config.quests.events import WORDS, Condition, possible_events
from waimai.model.config.sections import Amount, Latitude, Longitude, Minutes, Positive, Section, Share, as_span, rising

MOST_ZONES = 12
USUAL = "usual"
Charge = Annotated[float, Field(gt=0, le=1)]


class Point(Section):
    lon: Longitude
    lat: Latitude


class Battery(Section):
    range_km: Amount = 0.0
    """0 is a fleet without batteries."""
    charge: Annotated[tuple[Charge, Charge], BeforeValidator(as_span), AfterValidator(rising)] = (0.4, 1.0)
    reserve: Share = 0.25
    flat_speed: Annotated[float, Field(ge=0.05, le=1)] = 0.3
    swap_min: Minutes = 2.0
    stations: Annotated[int, Field(ge=1, le=10_000)] | Annotated[list[Point], Field(min_length=1)] = 12


class Zone(Section):
    lon: Longitude | None = None
    lat: Latitude | None = None
    km: Positive = 1.0
    area: str | None = None

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if [self.lon is None, self.lat is None] != [bool(self.area)] * 2:
            raise ValueError("give `lon` and `lat` for a circle, or else a GeoJSON file as `area`")
        return self


class Step(Section):
    """An edge, as it is written."""

    at: str
    when: str
    to: str

    @model_validator(mode="before")
    @classmethod
    def _whole(cls, edge: Any) -> Any:
        if isinstance(edge, dict) and edge.keys() != {"at", "when", "to"}:
            raise ValueError(f'an edge has {", ".join(edge)}; write each as {{ at = "start", when = "…", to = "…" }}')
        return edge


def read_rule(edges: Iterable[Mapping[str, Any]], zones: Sequence[str], *, batteries: bool) -> Automaton:
    parsed = (Edge(edge["at"], Condition.parse(edge["when"], zones), edge["to"]) for edge in edges)
    return Automaton(parsed, possible_events(zones, batteries=batteries))


class Quest(Section):
    zones: Annotated[dict[str, Zone], Field(max_length=MOST_ZONES)] = Field(default={})
    edges: Annotated[list[Step], Field(max_length=200)] = Field(default=[])
    bonus: Amount = 0.0
    home_km: Positive = 0.5
    hidden: bool = False
    followers: Share = 0.2
    behaviour: str = USUAL
    wait_min: Positive = 4.0

    def automaton(self, *, batteries: bool) -> Automaton:
        return read_rule(map(dict, self.edges), list(self.zones), batteries=batteries)

    @field_validator("zones", mode="before")
    @classmethod
    def _kept(cls, zones: Any) -> Any:
        """`false` drops one that is inherited."""
        return {name: zone for name, zone in zones.items() if zone is not False} if isinstance(zones, dict) else zones

    @field_validator("zones")
    @classmethod
    def _free_words(cls, zones: dict[str, Zone]) -> dict[str, Zone]:
        for name in zones:
            if not re.fullmatch(r"\w+", name) or name in (*WORDS, "and", "or", "not"):
                raise ValueError(f"{name!r} cannot name a zone; use one word that is not an event's, such as old_town")
        return zones

    @field_validator("edges")
    @classmethod
    def _sound(cls, edges: list[Step], others: ValidationInfo) -> list[Step]:
        if edges and "zones" in others.data:
            read_rule(map(dict, edges), list(others.data["zones"]), batteries=True).check_whole()
        return edges
