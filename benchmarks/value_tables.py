"""`value` against `best-rule` on unseen paired seeds, as a Markdown table. There are four tables:

futian     in `futian`, whole and without each of its parts
study      the same in `study-peak` with 500 couriers
cool-down  `study-peak` again, with demand that goes on unscored, so that the end of the run cannot be planned for
elsewhere  in other cities and conditions, without retraining
"""

import argparse
import re
from typing import Any

from lookahead_tables import print_row
from policy_table import FIRST_SEED, SEEDS, Arms
from pricing import print_table

import waimai

BEST_RULE = {"policy.name": "best-rule"}
VALUE = {"policy.name": "value"}

PARTS: Arms = {
    "`value`": VALUE,
    "`value`, untrained": VALUE | {"policy.without": ["training"]},
    "Without V": VALUE | {"policy.without": ["courier values"]},
    "Without W": VALUE | {"policy.without": ["order values"]},
}
FUTIAN: Arms = PARTS | {
    "`value`, untrained": VALUE | {"policy.without": ["training"], "policy.lateness": 1.6},  # As the shipped weights.
    "Without bundles": VALUE | {"policy.without": ["bundles"]},
    "With the pricer `personal`": VALUE | {"policy.pricer": "personal"},
    "`lookahead`": {"policy.name": "lookahead"},
}
STUDY: Arms = PARTS | {"With `futian`'s weights": VALUE | {"policy.weights": "futian"}}


def elsewhere() -> dict[str, dict[str, Any]]:
    """Each row's changes to `futian`."""
    futian = waimai.load_scenario("futian")
    hong_kong = waimai.load_scenario("hong-kong")
    couriers_per_order = futian.couriers.count / futian.demand.orders_per_hour
    return {
        "Hong Kong Island": {
            "map": hong_kong.map.model_dump(exclude_unset=True),
            "demand.orders_per_hour": hong_kong.demand.orders_per_hour,
            "demand.restaurants": hong_kong.demand.restaurants,
            "couriers.count": round(couriers_per_order * hong_kong.demand.orders_per_hour),
        },
        "Half the fleet": {"couriers.count": futian.couriers.count // 2},
        "Double the fleet": {"couriers.count": futian.couriers.count * 2},
        "A tenth of the orders and the fleet": {
            "demand.orders_per_hour": futian.demand.orders_per_hour / 10,
            "couriers.count": futian.couriers.count // 10,
        },
        "Rain": {"conditions.rain": True},
        "Everyone withholds": {"privacy.withhold": 1},
        "A law of equal pay": {"regulation.equal_pay": True},
        "Warm-up and cool-down scored too": {
            "minutes": futian.warmup_minutes + futian.minutes + futian.cooldown_minutes,
            "warmup_minutes": 0,
            "cooldown_minutes": 0,
        },
    }


def print_elsewhere(only: str, seeds: int) -> None:
    print("| | Reward (95%) | Of `best-rule`'s pay | Lost, points | Late, points |")
    print("|---|--:|--:|--:|--:|")
    arms = {"best-rule": BEST_RULE, "value": VALUE}
    for label, settings in elsewhere().items():
        if re.search(only, label):
            runs = waimai.compare("futian", arms=arms, settings=settings, seeds=seeds, seed=FIRST_SEED).runs
            print_row(label, runs, "value", "best-rule")


def print_parts(scenario: str, settings: dict[str, Any], arms: Arms, only: str, seeds: int) -> None:
    chosen = {"`best-rule`": BEST_RULE} | {label: arm for label, arm in arms.items() if re.search(only, label)}
    print_table(waimai.compare(scenario, arms=chosen, settings=settings, seeds=seeds, seed=FIRST_SEED), "Policy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=("futian", "study", "cool-down", "elsewhere"))
    parser.add_argument("--only", metavar="PATTERN", default="", help="Run only the rows that match.")
    parser.add_argument("--seeds", type=int, default=SEEDS)
    arguments = parser.parse_args()

    if arguments.table == "futian":
        print_parts("futian", {}, FUTIAN, arguments.only, arguments.seeds)
    elif arguments.table == "study":
        print_parts("study-peak", {"couriers.count": 500}, STUDY, arguments.only, arguments.seeds)
    elif arguments.table == "cool-down":
        settings = {"couriers.count": 500, "cooldown_minutes": 45}
        print_parts("study-peak", settings, {"`value`": VALUE}, arguments.only, arguments.seeds)
    else:
        print_elsewhere(arguments.only, arguments.seeds)


if __name__ == "__main__":
    main()
