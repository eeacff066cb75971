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


def peer_network(model: Model, speed_kmh: float) -> OSMnxNetwork:
    """The same streets, with nodes numbered by waimai's rows."""
    roads = model.city.roads
    graph = nx.MultiDiGraph(crs="epsg:4326")
    graph.add_nodes_from((row, {"x": x, "y": y}) for row, (x, y) in enumerate(zip(roads.lon, roads.lat, strict=True)))
    edges = zip(roads.tail.tolist(), roads.head.tolist(), roads.km.tolist(), strict=True)
    graph.add_edges_from((tail, head, {"length": 1000 * km}) for tail, head, km in edges)
    path = cache_folder() / "benchmarks" / f"{model.city.hash[:16]}.gpickle"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(graph))
    return OSMnxNetwork(graph_path=str(path), speed_kmh=speed_kmh)


def time_peer(model: Model, network: OSMnxNetwork) -> tuple[float, float, int]:
    """Seconds in all, seconds in the policy, and orders assigned."""
    roads, book, config = model.city.roads, model.book, model.config
    ends = {"origin": book.pickup, "dest": book.dropoff}
    orders = {
        f"{end}_{axis}": degrees[node]
        for end, node in ends.items()
        for axis, degrees in zip("xy", (roads.lon, roads.lat), strict=True)
    }
    env = RidePoolEnv(
        area=network.bounds,
        num_drivers=config.couriers.count,
        driver_capacity=config.couriers.capacity[0],
        dt=config.rules.dispatch_every,
        horizon=config.minutes,
        order_timeout=config.rules.lost_after_min,
        order_generator=DataFrameOrderGenerator(pd.DataFrame(orders | {"request_time": book.placed_min})),
        road_network=network,
    )
    seen, _ = env.reset(seed=config.seed)
    for driver, node in zip(env.drivers.values(), model.fleet.node.tolist(), strict=True):
        driver.location, driver.node_idx = network.node_coord(node), node
    table = model.city.router.table  # Lent to the peer's policy, to spare it a Python call for each pair.

    started, deciding, assigned, done = perf_counter(), 0.0, 0, False
    while not done:
        asked = perf_counter()
        actions: dict[int, dict[str, list[int]]] = {driver: {"orders": []} for driver in seen}
        pool = seen[0]["pending_orders"]
        free = [d for d in env.drivers.values() if len(d.assigned_orders) == d.onboard_passengers < d.capacity]
        if pool and free:
            pickups = np.array([network.snap(order["origin"]) for order in pool])
            nodes = np.array([driver.edge_to if driver.node_idx is None else driver.node_idx for driver in free])
            distance = table[pickups[:, None], nodes]
            for order, driver in zip(*linear_sum_assignment(distance), strict=True):
                actions[free[driver].driver_id]["orders"].append(pool[order]["order_id"])
                assigned += 1
        deciding += perf_counter() - asked
        seen, _, finished, _ = env.step(actions)
        done = finished["__all__"]
    return perf_counter() - started, deciding, assigned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    started = perf_counter()
    network = peer_network(waimai.make_model("study-peak", "myopic"), speed_kmh=20)
    print(f"Maps ready in {perf_counter() - started:.1f} s")

    ours, theirs = [], []
    for seed in seeds:
        summary = waimai.run("study-peak", "myopic", seed=seed).summary
        seconds, deciding, assigned = time_peer(waimai.make_model("study-peak", "myopic", seed=seed), network)
        ours.append(summary["seconds"]["simulate"])
        theirs.append(seconds)
        print(
            f"seed {seed}: waimai {ours[-1]:.3f} s ({summary['delivered']} orders delivered), "
            f"ride-gym {seconds:.3f} s ({assigned} assigned; {deciding:.2f} s in its policy)"
        )
    ours_s, theirs_s = statistics.median(ours), statistics.median(theirs)
    print(f"Medians: waimai {ours_s:.3f} s, ride-gym {theirs_s:.3f} s, ratio {theirs_s / ours_s:.1f}")


if __name__ == "__main__":
    main()
