"""Fit `futian`'s free settings to Meituan's published figures, with its `best-rule` standing in for the platform.

    python benchmarks/fit_futian.py fit       # On training seeds. Prints the settings.
    python benchmarks/fit_futian.py table     # On 20 seeds that no fit or tuning has met.

The fit and the tuning of `best-rule` depend on each other, so they are run in turn until both stay put.
"""

import argparse
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import waimai
from waimai.model.arrays import Floats
from waimai.policies.rl.seeds import draw_seeds
from waimai.scenarios.config.overrides import parse_overrides
from waimai.scenarios.config.schema import flattened
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.experiments.run import play
from waimai.scenarios.loading.scenario import LoadedScenario, prepare_scenario

FIRST_REPORTED_SEED = 1000
PROBE = 0.1  # Each setting is raised by about this share, to see what it does to the figures.
DAMPING = 3.0  # A step of a third in a setting must gain as much as one figure that is a whole tolerance off.


class Target(NamedTuple):
    """A published figure. The fit weighs a miss by `tolerance`, and a figure without one is only reported."""

    label: str
    published: float | None
    tolerance: float | None
    style: str


TARGETS = {
    "refused": Target("Offers refused", 0.131, 0.03, ".1%"),
    "p10": Target("Placement to door, 10th percentile, in minutes", 16.0, 2.4, ".1f"),
    "p50": Target("The median", 28.5, 4.3, ".1f"),
    "p90": Target("The 90th percentile", 49.0, 7.3, ".1f"),
    "to_accepted": Target("Placed to accepted, mean minutes", 4.5, 1.1, ".1f"),
    "to_pickup": Target("Accepted to picked up", 10.0, 2.5, ".1f"),
    "to_door": Target("Picked up to the door", 15.0, 3.7, ".1f"),
    "late": Target("Orders late", 0.147, 0.045, ".1%"),
    "very_late": Target("Over 8 minutes late", 0.019, 0.021, ".1%"),
    "orders_per_trip": Target("Orders in a trip out", 2.75, 0.55, ".2f"),
    "promise": Target("Promised time, mean minutes", 37.8, 0.5, ".1f"),
    "cooking": Target("Cooking, median minutes", 12.2, 0.2, ".1f"),
    "idle": Target("Couriers' time idle", 0.30, 0.2, ".0%"),
    "orders_per_hour": Target("Orders in a courier's hour", 4.4, None, ".1f"),
    "met_refusal": Target("Orders that meet a refusal", 0.102, None, ".1%"),
    "late_after_refusal": Target("Of those, late", 0.233, None, ".1%"),
    "lost": Target("Orders lost", None, None, ".2%"),
    "logged_off": Target("Couriers who log off", None, None, ".1%"),
    "profit": Target("Profit, in yuan", None, None, ",.0f"),
}
FITTED = (
    "couriers.count",
    "couriers.midpoint",
    "demand.preparation_min",
    "demand.preparation_shape",
    "rules.lost_after_min",
    "rules.late_after_min",
    "rules.promise_per_cooking_min",
    "reward.delay",
)


def measure(loaded: LoadedScenario, seed: int) -> dict[str, float]:
    """The `TARGETS`' figures in one run."""
    result = play(loaded, seed)
    summary = result.summary
    orders = result.orders[result.orders.scored]
    delivered = orders[orders.status == "delivered"]
    p10, p50, p90 = (delivered.delivered_min - delivered.placed_min).quantile([0.1, 0.5, 0.9])
    refused_orders = result.offers.orders[~result.offers.accepted].str.split().explode().astype(int)
    met_refusal = delivered.order.isin(refused_orders)
    return {
        "refused": summary["refusals"] / summary["offers"],
        "p10": p10,
        "p50": p50,
        "p90": p90,
        "to_accepted": summary["placed_to_accepted_min"],
        "to_pickup": summary["accepted_to_pickup_min"],
        "to_door": summary["pickup_to_door_min"],
        "late": delivered.late.mean(),
        "very_late": (delivered.delivered_min > delivered.due_min + 8).mean(),
        "orders_per_trip": summary["orders_per_trip"],
        "promise": (orders.due_min - orders.placed_min).mean(),
        "cooking": (orders.ready_min - orders.placed_min).median(),
        "idle": 1 - summary["utilisation"],
        "orders_per_hour": summary["orders_per_courier_hour"],
        "met_refusal": met_refusal.mean(),
        "late_after_refusal": delivered.late[met_refusal].mean(),
        "lost": summary["lost"] / summary["orders"],
        "logged_off": summary["logged_off"] / summary["couriers"],
        "profit": summary["profit"],
    }


def mean_figures(pool: Pool, variants: Sequence[dict[str, Any]], seeds: Sequence[int]) -> pd.DataFrame:
    """A row for each variant of `futian`'s settings."""
    scenarios = [prepare_scenario("futian", "best-rule", None, settings) for settings in variants]
    jobs = [(loaded, seed) for loaded in scenarios for seed in seeds]
    runs = pd.DataFrame(TaskRunner(pool, scenarios).all(measure, jobs))
    return runs.groupby(np.arange(len(runs)) // len(seeds)).mean()


def misses(figures: pd.DataFrame) -> Floats:
    """[variant, target]: how far each fitted figure is from the published one, in tolerances."""
    fitted = {name: target for name, target in TARGETS.items() if target.tolerance}
    return np.column_stack([(figures[name] - target.published) / target.tolerance for name, target in fitted.items()])


def as_settings(log_values: Floats) -> dict[str, Any]:
    """The `FITTED` settings, to three significant digits."""
    settings: dict[str, Any] = {
        key: float(f"{value:.3g}") for key, value in zip(FITTED, np.exp(log_values), strict=True)
    }
    return settings | {"couriers.count": int(settings["couriers.count"])}


def fit(pool: Pool, others: dict[str, Any], seeds: Sequence[int], steps: int) -> dict[str, Any]:
    """Damped Gauss-Newton steps in the settings' logarithms, from the scenario's present values.

    A run is too noisy for an optimiser's own small differences, so the slopes come from wide probes on paired seeds.
    """
    present = flattened(waimai.load_scenario("futian", others).to_dict())
    log_values = np.log([present[key] for key in FITTED])
    identity = np.eye(len(FITTED))
    for _ in range(steps):
        points = [log_values, *(log_values + PROBE * identity)]
        miss = misses(mean_figures(pool, [others | as_settings(point) for point in points], seeds))
        print(f"Mean miss {np.abs(miss[0]).mean():.2f} and worst {np.abs(miss[0]).max():.2f} tolerances", flush=True)
        slopes = (miss[1:] - miss[0]).T / PROBE
        step = np.linalg.solve(slopes.T @ slopes + DAMPING**2 * identity, -slopes.T @ miss[0])
        log_values = log_values + step
    return as_settings(log_values)


def print_table(figures: pd.Series) -> None:
    print("| Figure | Meituan | `futian` |")
    print("|---|--:|--:|")
    for name, target in TARGETS.items():
        published = "" if target.published is None else format(target.published, target.style)
        print(f"| {target.label} | {published} | {figures[name]:{target.style}} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["fit", "table"])
    parser.add_argument("--seeds", type=int, help="How many seeds: by default 2 for a fit, and 20 for the table.")
    parser.add_argument("--steps", type=int, default=2, help="How many steps a fit takes.")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="Change a setting in every run.")
    arguments = parser.parse_args()
    others = dict(parse_overrides(arguments.set))

    with Pool() as pool:
        if arguments.task == "fit":
            seeds = draw_seeds(np.random.default_rng(0), arguments.seeds or 2)
            for key, value in fit(pool, others, seeds, arguments.steps).items():
                print(f"{key} = {value}")
        else:
            seeds = list(range(FIRST_REPORTED_SEED, FIRST_REPORTED_SEED + (arguments.seeds or 20)))
            print_table(mean_figures(pool, [others], seeds).iloc[0])


if __name__ == "__main__":
    main()
