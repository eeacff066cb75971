"""Every figure of the world, as the sections of a scenario file. Defaults are the study's; see docs/scenarios.md."""

import datetime
import re
import zoneinfo
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from waimai.model.config.quests.automaton import Automaton
from waimai.model.config.quests.settings import Battery, Quest
from waimai.model.config.sections import (
    Amount,
    Latitude,
    Longitude,
    Minutes,
    Positive,
    Section,
    Seed,
    Share,
    Span,
    as_span,
    rising,
)
from waimai.model.errors import suggest

# From the greatest to the least. A `_link` is ridden as its road is, unless it has a speed of its own.
ROAD_CLASSES = (
    *("motorway", "trunk", "primary", "secondary", "tertiary", "unclassified", "residential"),
    *("living_street", "service", "cycleway", "track", "path", "pedestrian", "footway"),
)
MOST_DROPOFFS_PERMUTED = 6
MOST_NODES, MOST_COURIERS, MOST_ORDERS = 2_000_000, 1_000_000, 20_000_000


def _as_clock_time(value: object) -> object:
    text = value.strftime("%H:%M") if isinstance(value, datetime.time) else str(value)
    if not re.fullmatch(r"([0-3]?\d|4[0-7]):[0-5]\d", text):
        raise ValueError('write a clock time such as "11:30"')
    return text


def _is_box(box: list[float]) -> list[float]:
    west, south, east, north = box if len(box) == 4 else (0, 0, 0, 0)
    if not (-180 <= west < east <= min(180, west + 3) and -85 <= south < north <= min(85, south + 3)):
        raise ValueError("give [west, south, east, north] in degrees, longitudes first, at most three degrees a side")
    return box


def _as_date(value: object) -> str:
    try:
        return datetime.date.fromisoformat(str(value)).isoformat()
    except ValueError:
        raise ValueError('write a date such as "2025-03-31"') from None


def _is_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'{name!r} is not a time zone; write one such as "Asia/Shanghai" or "UTC"') from None
    return name


def _is_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f'{name!r} is not an encoding; write one such as "big5" or "cp1252"') from None
    return name


def _as_datum(value: object) -> object:
    return value.lower().replace("-", "") if isinstance(value, str) else value


def clock_minutes(clock_time: str) -> int:
    hours, minutes = clock_time.split(":")
    return 60 * int(hours) + int(minutes)


Slots = Annotated[int, Field(ge=1, le=20)]
SlotSpan = Annotated[tuple[Slots, Slots], BeforeValidator(as_span), AfterValidator(rising)]
ClockTime = Annotated[str, BeforeValidator(_as_clock_time)]
Box = Annotated[list[float], AfterValidator(_is_box)]
Datum = Annotated[Literal["wgs84", "gcj02", "bd09"], BeforeValidator(_as_datum)]


class Listing(Section):
    """Where a table of the user's is, and how to read it."""

    file: str | None = None
    sheet: str | None = None
    encoding: Annotated[str, AfterValidator(_is_encoding)] | None = None
    columns: dict[str, str] = Field(default={})
    coordinates: Datum | None = None
    snap_m: Positive = 500.0
    outside: Literal["error", "drop"] = "error"
    invalid: Literal["error", "drop"] = "error"


class MapSettings(Section):
    file: str | None = None
    nodes: str | None = None
    edges: str | None = None
    crs: str | None = None
    name: str | None = None
    place: str | None = None
    bbox: Box | None = None
    generated: bool = False
    instance: str | None = None
    stand_in: bool = False
    extent: Box | None = None
    speed_kmh: Positive | dict[str, Positive] = 20.0
    junctions: Annotated[int, Field(ge=9, le=MOST_NODES)] | None = None
    area: str | None = None
    scale: Literal["auto", "district", "city"] = "auto"
    closed: list[str] = Field(default=["motorway", "motorway_link"])

    @field_validator("speed_kmh", "closed")
    @classmethod
    def _known_classes(cls, value: float | dict[str, float] | list[str]) -> object:
        if isinstance(value, dict) and "default" not in value:
            raise ValueError("add `default`, the speed on the road classes that are not listed")
        for name in value if isinstance(value, dict | list) else ():
            if name.removesuffix("_link") not in (*ROAD_CLASSES, "default"):
                raise ValueError(f"{name!r} is not a road class. {suggest(name, ROAD_CLASSES)}")
        return value

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        named = self.name or self.place or self.bbox
        if sum(map(bool, (self.file, self.nodes, named, self.generated, self.instance))) != 1 or (
            self.place and self.bbox
        ):
            raise ValueError(
                "give one of `file`, `nodes` with `edges`, `name` (with its `place` or `bbox`), `generated = true` and "
                "`instance`"
            )
        if bool(self.nodes) != bool(self.edges):
            raise ValueError("`nodes` and `edges` go together; give both")
        if self.name and not re.fullmatch(r"\w[\w. -]*", self.name):
            raise ValueError(f"{self.name!r} is not a plain name; give a path as `file`")
        if not self.extent and (self.generated or self.stand_in):
            raise ValueError("a generated city needs `extent = [west, south, east, north]`")
        return self


class Spell(Section):
    start: ClockTime
    end: ClockTime

    @model_validator(mode="after")
    def _forwards(self) -> Self:
        if clock_minutes(self.end) <= clock_minutes(self.start):
            raise ValueError('`end` must follow `start`; past midnight, write "25:00"')
        return self


class HotSpot(Spell):
    """For a while, this `share` of the orders comes from the restaurants within about `km` of a point."""

    lon: Longitude
    lat: Latitude
    km: Positive = 1.0
    share: Share = 0.5


class DemandSettings(Listing):
    response: str | None = None
    response_options: dict[str, Any] | None = None
    orders_per_hour: Annotated[float, Field(ge=0, le=1e7)] = 2000.0
    by_hour: Annotated[list[Amount], Field(min_length=24, max_length=24)] | None = None
    restaurants: Annotated[int, Field(ge=1, le=1_000_000)] = 800
    concentration: Annotated[float, Field(ge=0, le=10)] = 2.0
    popularity_sigma: Annotated[float, Field(ge=0, le=5)] = 0.7
    city_seed: Seed = 0
    trip_km: Annotated[float, Field(gt=0, le=100)] = 1.45
    trip_shape: Annotated[float, Field(ge=0.5, le=100)] = 1.75
    preparation_min: Minutes = 0.0
    preparation_shape: Positive = 9.41
    coordinates: Datum = "wgs84"
    hot_spots: list[HotSpot] = Field(default=[])
    sample: Share = 1.0

    @field_validator("by_hour")
    @classmethod
    def _some_demand(cls, weights: list[float] | None) -> list[float] | None:
        if weights is not None and not any(weights):
            raise ValueError("give at least one hour a weight above 0")
        return weights


class Shift(Spell):
    share: Share


class CourierSettings(Listing):
    count: Annotated[int, Field(ge=0, le=MOST_COURIERS)] = 1000
    reservation: Span = (0.85, 1.15)
    speed: Span = (1.0, 1.0)
    capacity: SlotSpan = (3, 3)
    reference_wage: Positive = 1.0
    acceptance: str = "logistic"
    acceptance_options: dict[str, Any] = Field(default={})
    steepness: Positive = 50.0
    midpoint: Positive = 0.95
    shifts: list[Shift] = Field(default=[])

    @model_validator(mode="after")
    def _options_are_used(self) -> Self:
        if self.acceptance_options and self.acceptance in ("logistic", "threshold", "always", "learned"):
            raise ValueError("`acceptance_options` is for a class of your own; set `steepness` and `midpoint` instead")
        return self

    @field_validator("shifts")
    @classmethod
    def _whole_fleet(cls, shifts: list[Shift]) -> list[Shift]:
        if shifts and abs((total := sum(shift.share for shift in shifts)) - 1) > 0.005:
            raise ValueError(f"the shares add up to {total:g}; make them add up to 1")
        return shifts


class PrivacySettings(Section):
    regime: Literal["no-regulation", "consent", "ban"] = "consent"
    withhold: Share = 0.0
    stay_home: Share = 0.0
    trial_sigma: Share = 0.01
    cold_start: bool = False
    mean_step: Share = 0.05
    summary: Literal["once", "every-round"] = "once"

    @model_validator(mode="after")
    def _allowed(self) -> Self:
        if self.withhold + self.stay_home > 1 + 1e-9:
            raise ValueError("`withhold` and `stay_home` add up to more than 1; lower one")
        if self.regime == "no-regulation" and self.withhold:
            raise ValueError('nobody may withhold under "no-regulation"; set `withhold = 0` or `regime = "consent"`')
        return self


class Rules(Section):
    dispatch_every: Annotated[float, Field(ge=0.01, le=60)] = 1.0
    lost_after_min: Annotated[Minutes, Field(gt=0)] = 5.0
    late_after_min: Positive = 40.0
    counter_min: Minutes = 0.0
    door_min: Minutes = 0.0
    route: Literal["pickup-first", "flexible", "trips"] = "pickup-first"
    offers_en_route: bool = False
    bundle: Slots = 1
    queue: Annotated[int, Field(ge=0, le=20)] = 0
    moves: bool = False
    strict_shifts: bool = False


class PaySettings(Section):
    scheme: str = "linear"
    scheme_options: dict[str, Any] = Field(default={})
    per_minute: Amount = 1.0
    per_order: Amount = 0.0
    per_km: Amount = 0.0
    minimum: Amount = 0.0
    per_hour: Amount = 0.0

    @model_validator(mode="after")
    def _options_are_used(self) -> Self:
        if self.scheme_options and self.scheme == "linear":
            raise ValueError("`scheme_options` is for a class of your own; set the keys of [pay] instead")
        return self


class RewardSettings(Section):
    per_order: Amount = 3.0
    per_km: Amount = 5.0
    pay: Amount = 0.04
    late: Amount = 3.0
    delay: Amount = 1 / 60
    long_delay: Amount = 5 / 60
    long_delay_after_min: Amount = 40.0
    price: Amount = 0.0
    refusal: Amount = 0.0
    cancelled: Amount = 0.0
    lost: Amount = 0.0
    discount: Annotated[float, Field(gt=0, le=1)] = 0.9


class Regulation(Section):
    price_floor: Amount = 0.0
    hourly_guarantee: Amount = 0.0
    equal_pay: bool = False
    like_work_min: Positive = 10.0
    position_noise_m: Annotated[float, Field(ge=0, le=1e5)] = 0.0
    position_grid_m: Annotated[float, Field(ge=0, le=1e5)] = 0.0


class Conditions(Section):
    preparation_sigma: Share = 0.0
    riding_sigma: Share = 0.0
    speed_by_hour: (
        Annotated[list[Annotated[float, Field(ge=0.05, le=10)]], Field(min_length=24, max_length=24)] | None
    ) = None
    rain: bool | list[Spell] = False
    rain_speed: Annotated[float, Field(ge=0.05, le=1)] = 0.8
    rain_demand: Annotated[float, Field(ge=1, le=10)] = 1.25
    cancel_share: Share = 0.0
    cancel_after_min: Positive = 10.0
    leave_early_share: Share = 0.0


class SimulationConfig(Section):
    """All that the model needs to know. Its clock starts at 0, with the warm-up."""

    seed: Seed = 0
    minutes: Annotated[Minutes, Field(gt=0)] = 60.0
    warmup_minutes: Minutes = 0.0
    cooldown_minutes: Minutes = 0.0
    start_time: ClockTime = "12:00"
    date: Annotated[str, BeforeValidator(_as_date)] | None = None
    time_zone: Annotated[str, AfterValidator(_is_zone)] | None = None
    day_first: bool | None = None
    currency: str = "units"
    demand: DemandSettings = DemandSettings()
    couriers: CourierSettings = CourierSettings()
    restaurants: Listing = Listing()
    privacy: PrivacySettings = PrivacySettings()
    rules: Rules = Rules()
    pay: PaySettings = PaySettings()
    reward: RewardSettings = RewardSettings()
    economics: dict[str, dict[str, Any]] | None = None
    """Users' own components by label. Each table names its class as `component`; its other keys go to the class."""

    regulation: Regulation = Regulation()
    conditions: Conditions = Conditions()
    battery: Battery = Battery()
    quest: Quest = Quest()

    @property
    def scored_span(self) -> tuple[float, float]:
        return self.warmup_minutes, self.warmup_minutes + self.minutes

    @property
    def end_min(self) -> float:
        """When demand stops."""
        return self.warmup_minutes + self.minutes + self.cooldown_minutes

    @property
    def most_orders(self) -> int:
        """The most orders that any courier can have accepted and not yet delivered."""
        return self.couriers.capacity[1] + self.rules.queue

    @property
    def automaton(self) -> Automaton:
        """The quest's rule, over the events that can happen here."""
        return self.quest.automaton(batteries=bool(self.battery.range_km))

    def minute_of(self, clock_time: str) -> float:
        return clock_minutes(clock_time) - clock_minutes(self.start_time) + self.warmup_minutes

    @model_validator(mode="after")
    def _workable(self) -> Self:
        if self.rules.route == "pickup-first" and (self.rules.queue or self.most_orders > MOST_DROPOFFS_PERMUTED):
            raise ValueError(
                f'a rules.queue, or a couriers.capacity over {MOST_DROPOFFS_PERMUTED}, needs `rules.route = "flexible"`'
            )
        if not self.demand.file and self.demand.orders_per_hour * self.end_min / 60 > MOST_ORDERS:
            raise ValueError(f"that is over {MOST_ORDERS:,} orders; lower demand.orders_per_hour or minutes")
        if self.quest.edges:
            self.automaton.check_winnable(self.most_orders)
        return self
