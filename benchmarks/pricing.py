"""The pricer `learned`, trained and untrained, against `personal` under a scenario's best rule, on 20 unseen seeds.

python benchmarks/pricing.py futian --set privacy.cold_start=true
"""

import argparse
from typing import Any

from policy_table import FIRST_SEED, SEEDS

import waimai

ARMS: dict[str, dict[str, Any]] = {
    "`personal`": {},
    "`learned`": {"policy.pricer": "learned"},
    "`learned`, untrained": {"policy.pricer": "learned", "policy.pricer_weights": "untrained"},
}


def table_row(arm: dict[str, Any], first_pay: float) -> str:
    """The row of one arm of a comparison's summary."""
    mean = {name: metric["mean"] for name, metric in arm["figures"].items()}
    difference = arm["figures"]["reward"]["difference"]
    half_interval = arm["figures"]["reward"]["high"] - difference
    cells = [
        arm["label"],
        f"{mean['reward']:,.0f}",
        f"{difference:+,.0f} ± {half_interval:,.0f}",
        f"{difference / first_pay:+.1%} ± {half_interval / first_pay:.1%}",
        f"{mean['pay']:,.0f}",
        f"{mean['refusals'] / mean['offers']:.1%}",
        f"{mean['lost'] / mean['orders']:.1%}",
        f"{mean['late'] / mean['orders']:.1%}",
        f"{mean['logged_off']:,.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def print_table(comparison: waimai.Comparison, header: str) -> None:
    """Print a row for each arm, against the first. `header` is that of the labels' column."""
    arms = comparison.summary["arms"]
    rival = arms[0]["label"]
    print(f"| {header} | Reward | Against {rival} (95%) | In its pay | Pay | Refused | Lost | Late | Logged off |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for arm in arms:
        print(table_row(arm, first_pay=arms[0]["figures"]["pay"]["mean"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenario")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="Change a setting in every row.")
    parser.add_argument("--seeds", type=int, default=SEEDS)
    arguments = parser.parse_args()

    arms = {label: {"policy.name": "best-rule", **settings} for label, settings in ARMS.items()}
    comparison = waimai.compare(
        arguments.scenario, arms=arms, settings=arguments.set, seeds=arguments.seeds, seed=FIRST_SEED
    )
    print_table(comparison, "Pricer")


if __name__ == "__main__":
    main()
