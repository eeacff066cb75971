"""Where a run's zones, stations and homes are."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.behaviour.demand import Restaurants
from waimai.model.config.quests.events import HOME, Event
from waimai.model.config.quests.settings import Zone
from waimai.model.config.simulation import SimulationConfig
from waimai.model.errors import WaimaiError
from waimai.model.roads.city import City
from waimai.model.roads.network import project
from waimai.model.streams import keyed_uniform, stream

MOST_SNAP_KM = 1.0
STATIONS_SEED = 2**40  # Apart from the restaurants'.


class Places:
    """A courier's `home` is where their shift starts, and their next ride to each zone ends at their spot there."""

    def __init__(self, config: SimulationConfig, city: City, home: Ints, restaurants: Restaurants) -> None:
        self.city, self.home, self.home_km, self.names = (
            city,
            home.copy(),
            config.quest.home_km,
            list(config.quest.zones),
        )
        self.zone = _zone_of_nodes(city, tuple(config.quest.zones.items()))
        """Of each node, or the number of zones for one in none."""
        self.stations = _stations(config, city) if config.battery.range_km else np.empty(0, int)
        self._key, self._rides = stream(config.seed, "spots").integers(2**62), np.zeros(len(home), int)
        self._sites = [_sites(self.zone == number, city, restaurants) for number in range(len(self.names))]
        self.spots = np.empty((len(home), len(self.names)), int)
        self.draw_spots(np.arange(len(home)))
        self._words = [*(Event({name}) for name in self.names), Event()]

    def draw_spots(self, couriers: Ints) -> None:
        for number, (nodes, below) in enumerate(self._sites):
            uniform = keyed_uniform(self._key, couriers, self._rides[couriers], number)
            self.spots[couriers, number] = nodes[below.searchsorted(uniform * below[-1])]
        self._rides[couriers] += 1

    def words(self, courier: int, node: int) -> Event:
        zone = self._words[self.zone[node]]
        return zone | HOME if self.near_home(courier, node) else zone

    def near_home(self, couriers: Ints | int, nodes: Ints | int) -> Bools:
        xy_km = self.city.roads.xy_km
        return np.square(xy_km[nodes] - xy_km[self.home[couriers]]).sum(axis=-1) <= self.home_km**2

    def nearest_station(self, nodes: Ints) -> Ints:
        return self.stations[self.city.router.minutes(nodes[:, None], self.stations).argmin(axis=1)]


@lru_cache(maxsize=8)
def _zone_of_nodes(city: City, zones: tuple[tuple[str, Zone], ...]) -> Ints:
    """Where zones overlap, the smaller has the place."""
    inside, number_of = [_holds(zone, city) for _, zone in zones], np.full(len(city.roads.ids), len(zones))
    for number in sorted(range(len(zones)), key=lambda number: -inside[number].sum()):
        number_of[inside[number]] = number
    for number in sorted(set(range(len(zones))) - set(number_of[city.served].tolist())):
        raise WaimaiError(
            f"quest.zones.{zones[number][0]} holds no junction of {city.name} of its own. Move or widen it."
        )
    return number_of


def _holds(zone: Zone, city: City) -> Bools:
    roads = city.roads
    if zone.area:
        from waimai.model.roads.area import Area

        return Area(Path(zone.area)).holds(roads.lon, roads.lat)
    return np.linalg.norm(roads.xy_km - project(zone.lon or 0, zone.lat or 0, roads.centre), axis=1) <= zone.km


def _sites(inside: Bools, city: City, restaurants: Restaurants) -> tuple[Ints, Floats]:
    """A zone's restaurants, or its junctions if it has none; and the running sum of their weights."""
    if (own := inside[restaurants.node] & (restaurants.weight > 0)).any():
        return restaurants.node[own], restaurants.weight[own].cumsum()
    nodes = np.flatnonzero(inside & city.served)
    return nodes, np.arange(1.0, len(nodes) + 1)


def _stations(config: SimulationConfig, city: City) -> Ints:
    if isinstance(stations := config.battery.stations, int):
        return city.density.sites(stations, 1.0, STATIONS_SEED + config.demand.city_seed)[0]
    nodes, km = city.roads.snap([point.lon for point in stations], [point.lat for point in stations])
    if km.max() > MOST_SNAP_KM:
        raise WaimaiError(
            f"battery.stations: number {km.argmax() + 1} is {km.max():,.1f} km from any street of {city.name}. Move it."
        )
    return nodes
