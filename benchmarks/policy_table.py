"""Every built-in policy on 20 paired seeds that no tuning or training has met, as a Markdown table.

python benchmarks/policy_table.py study-peak --set couriers.count=500 --also "no warm start" runs/cold
"""

import argparse
import re
from typing import Any

import waimai

FIRST_SEED = 1000
SEEDS = 20
# The keys behind the tuned rows for `shenzhen`; docs/performance.md says how they were found.
# Those of `rolling` are its defaults, with the scenario's preset.
TUNED = {
    "myopic": {"sharer_stake": 0.0048, "minute_cost": 0.008},
    "holding": {
        "sharer_stake": 0.0108,
        "urgency": 0.18,
        "early_bar": 0.984,
        "late_bar": 1.8,
        "patience_min": 6.5,
        "margin_min": 3.9,
        "lead_min": 11.1,
        "slack_min": 0.6,
    },
}

Arms = dict[str, dict[str, Any]]


def built_in_arms(scenario: str) -> Arms:
    """The settings of each row, by its label. The first is the baseline."""
    arms: Arms = {}
    for matcher in ("nearest", "random", "myopic", "holding"):
        for pricer in ("personal", "flat"):
            arms[f"`{matcher}`, `{pricer}`"] = {"policy.name": matcher, "policy.pricer": pricer}

    # The rule that `attention` imitates gets a row if it has keys of its own.
    teacher = waimai.load_scenario(scenario).train.teacher
    teacher_keys = ", ".join(f"{key} = {value}" for key, value in teacher.items() if key != "name")
    if teacher_keys:
        label = f"`{teacher['name']}` with `{teacher_keys}`"
        arms[label] = {f"policy.{key}": value for key, value in teacher.items()}

    if scenario == "shenzhen":
        for matcher, keys in TUNED.items():
            arms[f"`{matcher}`, `personal`, tuned"] = {"policy": {"name": matcher, **keys}}
    arms["`attention`, shipped"] = {"policy.name": "attention"}
    if scenario == "study-peak":
        arms["`attention`, `study-rl`"] = {"policy": {"name": "attention", "weights": "study-rl"}}
    arms["`rolling`, `personal`"] = {"policy.name": "rolling"}
    arms["`lookahead`"] = {"policy.name": "lookahead"}
    return arms


def table_row(arm: dict[str, Any]) -> str:
    """The row of one arm of a comparison's summary."""
    mean = {name: metric["mean"] for name, metric in arm["figures"].items()}
    reward = arm["figures"]["reward"]
    half_interval = reward["high"] - reward["difference"]
    cells = [
        arm["label"],
        f"{mean['reward']:,.0f}",
        f"{reward['difference']:+,.0f} ± {half_interval:,.0f}",
        f"{mean['lost'] / mean['orders']:.1%}",
        f"{mean['late'] / mean['orders']:.1%}",
        f"{mean['refusals'] / mean['offers']:.1%}",
        f"{mean['delivery_median_min']:.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def print_table(comparison: waimai.Comparison) -> None:
    """Print a row for each arm, in Markdown."""
    print("| Policy | Reward | Against the first row (95%) | Lost | Late | Refused | Median minutes |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for arm in comparison.summary["arms"]:
        print(table_row(arm))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenario")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="Change a setting in every row.")
    parser.add_argument("--also", nargs=2, action="append", default=[], metavar=("LABEL", "POLICY"), help="Add a row.")
    parser.add_argument("--only", metavar="PATTERN", default="", help="Run the first row, and those that match.")
    arguments = parser.parse_args()

    arms = built_in_arms(arguments.scenario)
    for label, policy in arguments.also:
        arms[label] = {"policy.name": policy}
    baseline = next(iter(arms))
    arms = {label: arm for label, arm in arms.items() if label == baseline or re.search(arguments.only, label)}
    comparison = waimai.compare(arguments.scenario, arms=arms, settings=arguments.set, seeds=SEEDS, seed=FIRST_SEED)
    print_table(comparison)


if __name__ == "__main__":
    main()
