"""`lookahead` against other policies on unseen paired seeds, as a Markdown table. There are four tables:

ablation   without each of its parts, against `rolling`
trainings  the given training folders, against `rolling`
day        over a whole day, against `rolling`
elsewhere  in other cities and conditions, against `holding`
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from policy_table import TUNED

import waimai
from waimai.scenarios.results.means import half_interval

FIRST_SEED = 1000
LOOKAHEAD = {"policy.name": "lookahead"}
ROLLING = {"policy.name": "rolling"}
HOLDING = {"policy.name": "holding"}
TUNED_HOLDING = {"policy": {"name": "holding", **TUNED["holding"]}}

Arms = dict[str, dict[str, Any]]

ABLATION: Arms = {
    "`lookahead`": LOOKAHEAD,
    "Without its pricing": LOOKAHEAD | {"policy.without": ["pricing"]},
    "Without its value": LOOKAHEAD | {"policy.without": ["value"]},
    "Without its holding": LOOKAHEAD | {"policy.without": ["holding"]},
    "Without its training": LOOKAHEAD | {"policy.without": ["training"]},
}
DAY: Arms = {"`lookahead`": LOOKAHEAD, "`holding`, tuned": TUNED_HOLDING}
# Each row's scenario and settings.
ELSEWHERE: dict[str, tuple[str, dict[str, Any]]] = {
    "`hong-kong`": ("hong-kong", {}),
    "Half the fleet": ("shenzhen", {"couriers.count": 500}),
    "Double the fleet": ("shenzhen", {"couriers.count": 2000}),
    "Rain": ("shenzhen", {"conditions.rain": True}),
    "Everyone withholds": ("shenzhen", {"privacy.withhold": 1}),
}


def print_row(label: str, runs: pd.DataFrame, arm: str, baseline: str) -> None:
    """Print the differences of one arm of a comparison's runs from another."""
    metrics = runs.set_index(["arm", "seed"])[["reward", "lost", "late", "orders", "pay"]]
    base = metrics.loc[baseline]
    difference = metrics.loc[arm] - base
    cells = [
        label,
        f"{difference.reward.mean():+,.0f} ± {half_interval(difference.reward):,.0f}",
        f"{difference.reward.mean() / base.pay.mean():+.1%}",
        f"{100 * difference.lost.mean() / base.orders.mean():+.2f}",
        f"{100 * difference.late.mean() / base.orders.mean():+.2f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def print_against_rolling(scenario: str, arms: Arms, seeds: int, out: Path | None) -> None:
    all_arms = {"`rolling`": ROLLING, **arms}
    runs = waimai.compare(scenario, arms=all_arms, seeds=seeds, seed=FIRST_SEED, out=out).runs
    for label in arms:
        print_row(label, runs, label, "`rolling`")


def print_against_holding(seeds: int) -> None:
    arms: Arms = {"holding": HOLDING, "tuned": TUNED_HOLDING, "lookahead": LOOKAHEAD}
    for label, (scenario, settings) in ELSEWHERE.items():
        runs = waimai.compare(scenario, arms=arms, settings=settings, seeds=seeds, seed=FIRST_SEED).runs
        print_row(label, runs, "lookahead", "holding")
        print_row("… against it tuned", runs, "lookahead", "tuned")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=("ablation", "trainings", "day", "elsewhere"))
    parser.add_argument("folders", nargs="*", help="The training folders, for `trainings`.")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--out", type=Path, help="A folder for the comparison with `rolling`.")
    arguments = parser.parse_args()

    print("| | Reward (95%) | Of the rival's pay | Lost, points | Late, points |")
    print("|---|--:|--:|--:|--:|")
    if arguments.table == "ablation":
        print_against_rolling("shenzhen", ABLATION, arguments.seeds, arguments.out)
    elif arguments.table == "trainings":
        trainings = {Path(folder).name: {"policy.name": folder} for folder in arguments.folders}
        print_against_rolling("shenzhen", trainings, arguments.seeds, arguments.out)
    elif arguments.table == "day":
        print_against_rolling("shenzhen-day", DAY, arguments.seeds, arguments.out)
    else:
        print_against_holding(arguments.seeds)


if __name__ == "__main__":
    main()
