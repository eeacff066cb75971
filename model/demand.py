"""The orders of one run: drawn from street density, or sampled from a table."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from waimai.model.arrays import Floats, Ints
from waimai.model.conditions import luck, raining
from waimai.model.roads.city import City
from waimai.model.roads.network import project
from waimai.model.settings import DemandSettings, World
from waimai.model.streams import stream

BEARINGS = 12  # Directions tried for each home.


@dataclass(frozen=True)
class Demand:
    """Orders by time of placement. `line` is each one's line in its file, if they came from one.

    Without `ready_min`, cooking times are drawn.
    """

    placed_min: Floats
    pickup: Ints
    dropoff: Ints
    line: Ints | None = None
    ready_min: Floats | None = None

    def take(self, rows: Ints) -> "Demand":
        line = None if self.line is None else self.line[rows]
        ready_min = None if self.ready_min is None else self.ready_min[rows]
        return Demand(self.placed_min[rows], self.pickup[rows], self.dropoff[rows], line, ready_min)


def draw_demand(world: World, city: City, listed: Demand | None) -> Demand:
    demand = listed or _generate(world, city)
    count = len(demand.placed_min)
    kept = stream(world.seed, "sample").permutation(count)[: round(world.demand.sample * count)]
    return demand.take(np.sort(kept))


def draw_ready(world: World, demand: Demand) -> tuple[Floats, Floats]:
    """When each meal is expected to be ready, and when it really is."""
    shape, placed_min, expected = world.demand.preparation_shape, demand.placed_min, demand.ready_min
    if expected is None:
        mean = world.demand.preparation_min
        expected = placed_min + stream(world.seed, "preparation").gamma(shape, mean / shape, len(placed_min))
    if not (sigma := world.conditions.preparation_sigma):
        return expected, expected
    return expected, placed_min + (expected - placed_min) * luck(
        sigma, stream(world.seed, "kitchens").random(len(expected))
    )


def _generate(world: World, city: City) -> Demand:
    """Rain adds orders of its own to those of a dry day."""
    usual = _poisson(world, city, world.demand.orders_per_hour, stream(world.seed, "orders"))
    if not world.conditions.rain:
        return usual
    rate = world.demand.orders_per_hour * (world.conditions.rain_demand - 1)
    more = _poisson(world, city, rate, stream(world.seed, "rain"))
    more = more.take(np.flatnonzero(raining(world, more.placed_min)))
    both = Demand(
        np.r_[usual.placed_min, more.placed_min], np.r_[usual.pickup, more.pickup], np.r_[usual.dropoff, more.dropoff]
    )
    return both.take(both.placed_min.argsort())


def _poisson(world: World, city: City, per_hour: float, rng: np.random.Generator) -> Demand:
    settings = world.demand
    placed = np.sort(rng.uniform(0, world.end_min, rng.poisson(per_hour * world.end_min / 60)))
    if settings.by_hour:
        hour = ((placed - world.minute_of("0:00")) // 60 % 24).astype(int)
        placed = placed[rng.random(len(placed)) * max(settings.by_hour) < np.array(settings.by_hour)[hour]]

    restaurants, fame = city.density.sites(settings.restaurants, settings.concentration, settings.city_seed)
    popularity = np.exp(settings.popularity_sigma * ndtri(fame))
    pickup = rng.choice(restaurants, len(placed), p=popularity / popularity.sum())
    return Demand(placed, pickup, _homes(pickup, city, settings, rng))


def _homes(pickup: Ints, city: City, settings: DemandSettings, rng: np.random.Generator) -> Ints:
    """Draw each trip's length, then its direction by street density, so density does not bend the lengths."""
    roads, count = city.roads, len(pickup)
    km = settings.trip_km * rng.weibull(settings.trip_shape, (count, 1)) / np.log(2) ** (1 / settings.trip_shape)
    bearing = 2 * np.pi * (rng.random((count, 1)) + np.arange(BEARINGS)) / BEARINGS
    east_km, north_km = project(roads.centre[0] + 1, roads.centre[1] + 1, roads.centre)
    lon = roads.lon[pickup, None] + km * np.cos(bearing) / east_km
    lat = roads.lat[pickup, None] + km * np.sin(bearing) / north_km
    chosen = ((city.density.at(lon, lat) + 1e-9) / rng.exponential(size=lon.shape)).argmax(axis=1)
    return roads.snap(lon[np.arange(count), chosen], lat[np.arange(count), chosen])[0]
