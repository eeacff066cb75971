"""Time `study-peak` under `myopic` against ride-gym on the same map, fleet and orders, on one core.

    pip install -e '.[benchmark]' && python benchmarks/against_ride_gym.py

ride-gym's policy is a vectorised matching on pickup distance, among the vehicles that the study's rules would offer
an order to. Preparing the map, and setting up an episode, are left out of both times. ride-gym takes minutes to
prepare its map, so its table is kept in waimai's cache.
"""

import argparse
import os
import pickle
import statistics
from time import perf_counter
from typing import Any, NamedTuple

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import networkx as nx
import numpy as np
import pandas as pd
from ride_gym import RidePoolEnv
from ride_gym.order_generator import DataFrameOrderGenerator
from ride_gym.osmnx_network import OSMnxNetwork
from scipy.optimize import linear_sum_assignment

import waimai
from waimai.model.core.model import Model
from waimai.model.storage import cache_folder


class RideGymRun(NamedTuple):
    """The time that an episode of ride-gym takes, the part of it in the policy, and the orders assigned."""

    seconds: float
    policy_seconds: float
    assigned: int


def make_network(model: Model, speed_kmh: float) -> OSMnxNetwork:
    """The model's streets for ride-gym, with nodes numbered by waimai's rows."""
    roads = model.city.roads
    graph = nx.MultiDiGraph(crs="epsg:4326")
    for row, (lon, lat) in enumerate(zip(roads.lon, roads.lat, strict=True)):
        graph.add_node(row, x=lon, y=lat)
    for tail, head, km in zip(roads.tail.tolist(), roads.head.tolist(), roads.km.tolist(), strict=True):
        graph.add_edge(tail, head, length=1000 * km)
    path = cache_folder() / "benchmarks" / f"{model.city.hash[:16]}.gpickle"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(graph))
    return OSMnxNetwork(graph_path=str(path), speed_kmh=speed_kmh)


def make_environment(model: Model, network: OSMnxNetwork) -> RidePoolEnv:
    """ride-gym with the model's rules, fleet size and orders."""
    roads = model.city.roads
    book = model.book
    config = model.config
    orders = pd.DataFrame(
        {
            "origin_x": roads.lon[book.pickup],
            "origin_y": roads.lat[book.pickup],
            "dest_x": roads.lon[book.dropoff],
            "dest_y": roads.lat[book.dropoff],
            "request_time": book.placed_min,
        }
    )
    return RidePoolEnv(
        area=network.bounds,
        num_drivers=config.couriers.count,
        driver_capacity=config.couriers.capacity[0],
        dt=config.rules.dispatch_every,
        horizon=config.minutes,
        order_timeout=config.rules.lost_after_min,
        order_generator=DataFrameOrderGenerator(orders),
        road_network=network,
    )


def match_nearest(
    env: RidePoolEnv, network: OSMnxNetwork, pending: list[dict[str, Any]], travel_min: np.ndarray
) -> list[tuple[int, int]]:
    """Pairs of a driver's and an order's id, with the least total time to the pickups.

    `travel_min` is waimai's table, which spares this policy a Python call for each pair.
    """
    drivers = env.drivers.values()
    free = [driver for driver in drivers if len(driver.assigned_orders) == driver.onboard_passengers < driver.capacity]
    if not (pending and free):
        return []
    pickups = np.array([network.snap(order["origin"]) for order in pending])
    nodes = np.array([driver.edge_to if driver.node_idx is None else driver.node_idx for driver in free])
    pairs = zip(*linear_sum_assignment(travel_min[pickups[:, None], nodes]), strict=True)
    return [(free[driver].driver_id, pending[order]["order_id"]) for order, driver in pairs]


def time_ride_gym(model: Model, network: OSMnxNetwork) -> RideGymRun:
    """Play one episode, with the drivers starting where the model's couriers do."""
    env = make_environment(model, network)
    observations, _ = env.reset(seed=model.config.seed)
    for driver, node in zip(env.drivers.values(), model.fleet.node.tolist(), strict=True):
        driver.location = network.node_coord(node)
        driver.node_idx = node

    policy_seconds = 0.0
    assigned = 0
    done = False
    started = perf_counter()
    while not done:
        policy_started = perf_counter()
        actions: dict[int, dict[str, list[int]]] = {driver_id: {"orders": []} for driver_id in observations}
        pending = observations[0]["pending_orders"]
        for driver_id, order_id in match_nearest(env, network, pending, model.city.router.table):
            actions[driver_id]["orders"].append(order_id)
            assigned += 1
        policy_seconds += perf_counter() - policy_started
        observations, _, finished, _ = env.step(actions)
        done = finished["__all__"]
    return RideGymRun(perf_counter() - started, policy_seconds, assigned)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    started = perf_counter()
    network = make_network(waimai.make_model("study-peak", "myopic"), speed_kmh=20)
    print(f"Maps ready in {perf_counter() - started:.1f} s")

    waimai_seconds = []
    ride_gym_seconds = []
    for seed in seeds:
        summary = waimai.run("study-peak", "myopic", seed=seed).summary
        run = time_ride_gym(waimai.make_model("study-peak", "myopic", seed=seed), network)
        waimai_seconds.append(summary["seconds"]["simulate"])
        ride_gym_seconds.append(run.seconds)
        print(
            f"seed {seed}: waimai {waimai_seconds[-1]:.3f} s ({summary['delivered']} orders delivered), "
            f"ride-gym {run.seconds:.3f} s ({run.assigned} assigned; {run.policy_seconds:.2f} s in its policy)"
        )
    ours = statistics.median(waimai_seconds)
    theirs = statistics.median(ride_gym_seconds)
    print(f"Medians: waimai {ours:.3f} s, ride-gym {theirs:.3f} s, ratio {theirs / ours:.1f}")


if __name__ == "__main__":
    main()
