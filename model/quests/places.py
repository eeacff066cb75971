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
    """The places of a quest, as nodes of the map.

    Attributes:
        names: The zones' names, in the order of their numbers.
        zone: The zone of each node, or the number of zones for a node in none.
        home: Where each courier's shift starts.
        spots: [courier, zone]: where their next ride to that zone would end.
        stations: Where batteries are swapped.
    """

    def __init__(self, config: SimulationConfig, city: City, home: Ints, restaurants: Restaurants) -> None:
        self.city = city
        self.names = list(config.quest.zones)
        self.zone = _zone_of_nodes(city, tuple(config.quest.zones.items()))
        self.home = home.copy()
        self.home_km = config.quest.home_km
        self.stations = _stations(config, city) if config.battery.range_km else np.empty(0, int)
        self.spots = np.empty((len(home), len(self.names)), int)
        self._key = stream(config.seed, "spots").integers(2**62)
        self._draws = np.zeros(len(home), int)
        self._sites = [_sites(self.zone == zone, city, restaurants) for zone in range(len(self.names))]
        self._zone_words = [*(Event({name}) for name in self.names), Event()]
        self.draw_spots(np.arange(len(home)))

    def draw_spots(self, couriers: Ints) -> None:
        """Draw where these couriers' next rides would end."""
        for zone, (nodes, cumulative_weight) in enumerate(self._sites):
            uniform = keyed_uniform(self._key, couriers, self._draws[couriers], zone)
            self.spots[couriers, zone] = nodes[cumulative_weight.searchsorted(uniform * cumulative_weight[-1])]
        self._draws[couriers] += 1

    def words(self, courier: int, node: int) -> Event:
        """The words of an event that say where it happened: the zone's name, and "home"."""
        words = self._zone_words[self.zone[node]]
        return words | HOME if self.near_home(courier, node) else words

    def near_home(self, couriers: Ints | int, nodes: Ints | int) -> Bools:
        xy_km = self.city.roads.xy_km
        return np.square(xy_km[nodes] - xy_km[self.home[couriers]]).sum(axis=-1) <= self.home_km**2

    def nearest_station(self, nodes: Ints) -> Ints:
        minutes = self.city.router.minutes(nodes[:, None], self.stations)
        return self.stations[minutes.argmin(axis=1)]


@lru_cache(maxsize=8)
def _zone_of_nodes(city: City, zones: tuple[tuple[str, Zone], ...]) -> Ints:
    """Where zones overlap, the smaller has the place."""
    inside = [_nodes_inside(zone, city) for _, zone in zones]
    zone_of = np.full(len(city.roads.ids), len(zones))
    largest_first = sorted(range(len(zones)), key=lambda number: -inside[number].sum())
    for number in largest_first:
        zone_of[inside[number]] = number
    for number, (name, _) in enumerate(zones):
        if number not in zone_of[city.served]:
            raise WaimaiError(f"quest.zones.{name} holds no junction of its own. Move or widen it.")
    return zone_of


def _nodes_inside(zone: Zone, city: City) -> Bools:
    roads = city.roads
    if zone.area:
        from waimai.model.roads.area import Area  # It brings shapely.

        return Area(Path(zone.area)).holds(roads.lon, roads.lat)
    centre_km = project(zone.lon or 0, zone.lat or 0, roads.centre)
    return np.linalg.norm(roads.xy_km - centre_km, axis=1) <= zone.km


def _sites(inside: Bools, city: City, restaurants: Restaurants) -> tuple[Ints, Floats]:
    """A zone's restaurants, or its junctions if it has none; and the running sum of their weights."""
    in_zone = inside[restaurants.node] & (restaurants.weight > 0)
    if in_zone.any():
        return restaurants.node[in_zone], restaurants.weight[in_zone].cumsum()
    nodes = np.flatnonzero(inside & city.served)
    return nodes, np.arange(1.0, len(nodes) + 1)


def _stations(config: SimulationConfig, city: City) -> Ints:
    stations = config.battery.stations
    if isinstance(stations, int):
        nodes, _ = city.density.sites(stations, 1.0, STATIONS_SEED + config.demand.city_seed)
        return nodes
    nodes, km = city.roads.snap([point.lon for point in stations], [point.lat for point in stations])
    if km.max() > MOST_SNAP_KM:
        raise WaimaiError(
            f"battery.stations: number {km.argmax() + 1} is {km.max():,.1f} km from any street of {city.name}. Move it."
        )
    return nodes
