"""The orders of one run: drawn from street density, or sampled from a table."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from waimai.model.arrays import Floats, Ints
from waimai.model.behaviour.conditions import noise, raining
from waimai.model.config.simulation import DemandSettings, SimulationConfig
from waimai.model.roads.city import City
from waimai.model.roads.network import project
from waimai.model.streams import stream

BEARINGS = 12  # Directions tried for each home.


class Demand(NamedTuple):
    """Orders by time of placement. `line` is each one's line in its file, if they came from one.

    Without `ready_min` or `preparation_min`, cooking times are drawn: around `usual_min`, if the restaurants have one.
    """

    placed_min: Floats
    pickup: Ints
    dropoff: Ints
    line: Ints | None = None
    ready_min: Floats | None = None
    usual_min: Floats | None = None
    preparation_min: Floats | None = None
    order_id: np.ndarray | None = None
    restaurant_id: np.ndarray | None = None

    def take(self, rows: Ints) -> "Demand":
        return Demand._make(None if column is None else column[rows] for column in self)


class Restaurants(NamedTuple):
    """`weight` is in proportion to a restaurant's orders."""

    node: Ints
    weight: Floats
    preparation_min: Floats | None = None
    id: np.ndarray | None = None


def draw_demand(config: SimulationConfig, city: City, listed: Demand | Restaurants | None) -> Demand:
    demand = listed if isinstance(listed, Demand) else _generate(config, city, restaurants_of(config, city, listed))
    count = len(demand.placed_min)
    kept = stream(config.seed, "sample").permutation(count)[: round(config.demand.sample * count)]
    return demand.take(np.sort(kept))


def draw_ready(config: SimulationConfig, demand: Demand) -> tuple[Floats, Floats]:
    """When each meal is expected to be ready, and when it really is."""
    shape, placed_min, expected = config.demand.preparation_shape, demand.placed_min, demand.ready_min
    if demand.preparation_min is not None:
        expected = placed_min + demand.preparation_min
    elif expected is None:
        mean = config.demand.preparation_min if demand.usual_min is None else demand.usual_min
        expected = placed_min + stream(config.seed, "preparation").gamma(shape, mean / shape, len(placed_min))
    if not (sigma := config.conditions.preparation_sigma):
        return expected, expected
    return expected, placed_min + (expected - placed_min) * noise(
        sigma, stream(config.seed, "kitchens").random(len(expected))
    )


def restaurants_of(config: SimulationConfig, city: City, listed: Demand | Restaurants | None) -> Restaurants:
    if isinstance(listed, Demand):
        node, orders = np.unique(listed.pickup, return_counts=True)
        return Restaurants(node, orders.astype(float))
    if listed:
        return listed
    settings = config.demand
    node, fame = city.density.sites(settings.restaurants, settings.concentration, settings.city_seed)
    return Restaurants(node, np.exp(settings.popularity_sigma * ndtri(fame)))


def _generate(config: SimulationConfig, city: City, restaurants: Restaurants) -> Demand:
    """Rain adds orders of its own to those of a dry day."""
    usual = _poisson(config, city, restaurants, config.demand.orders_per_hour, stream(config.seed, "orders"))
    if not config.conditions.rain:
        return usual
    rate = config.demand.orders_per_hour * (config.conditions.rain_demand - 1)
    more = _poisson(config, city, restaurants, rate, stream(config.seed, "rain"))
    more = more.take(np.flatnonzero(raining(config, more.placed_min)))
    both = Demand._make(None if one is None else np.r_[one, other] for one, other in zip(usual, more, strict=True))
    return both.take(both.placed_min.argsort())


def _poisson(
    config: SimulationConfig, city: City, restaurants: Restaurants, per_hour: float, rng: np.random.Generator
) -> Demand:
    settings = config.demand
    placed = np.sort(rng.uniform(0, config.end_min, rng.poisson(per_hour * config.end_min / 60)))
    if settings.by_hour:
        hour = ((placed - config.minute_of("0:00")) // 60 % 24).astype(int)
        placed = placed[rng.random(len(placed)) * max(settings.by_hour) < np.array(settings.by_hour)[hour]]

    chosen = rng.choice(len(restaurants.node), len(placed), p=restaurants.weight / restaurants.weight.sum())
    for spot in settings.hot_spots:
        moved = (config.minute_of(spot.start) <= placed) & (placed < config.minute_of(spot.end))
        moved &= rng.random(len(placed)) < spot.share
        km = np.linalg.norm(city.roads.xy_km[restaurants.node] - project(spot.lon, spot.lat, city.roads.centre), axis=1)
        weight = restaurants.weight * np.exp(
            -(km**2 - km[restaurants.weight > 0].min() ** 2).clip(0) / (2 * spot.km**2)
        )
        chosen[moved] = rng.choice(len(weight), moved.sum(), p=weight / weight.sum())
    usual_min, ids = (None if column is None else column[chosen] for column in restaurants[2:])
    pickup = restaurants.node[chosen]
    return Demand(placed, pickup, _homes(pickup, city, settings, rng), usual_min=usual_min, restaurant_id=ids)


def _homes(pickup: Ints, city: City, settings: DemandSettings, rng: np.random.Generator) -> Ints:
    """Draw each trip's length, then its direction by street density, so density does not bend the lengths."""
    roads, count = city.roads, len(pickup)
    km = settings.trip_km * rng.weibull(settings.trip_shape, (count, 1)) / np.log(2) ** (1 / settings.trip_shape)
    bearing = 2 * np.pi * (rng.random((count, 1)) + np.arange(BEARINGS)) / BEARINGS
    east_km, north_km = project(roads.centre[0] + 1, roads.centre[1] + 1, roads.centre)
    lon = roads.lon[pickup, None] + km * np.cos(bearing) / east_km
    lat = roads.lat[pickup, None] + km * np.sin(bearing) / north_km
    chosen = ((city.density.at(lon, lat) + 1e-9) / rng.exponential(size=lon.shape)).argmax(axis=1)
    return city.density.nearest(lon[np.arange(count), chosen], lat[np.arange(count), chosen])
