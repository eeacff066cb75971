"""Zone controllers in `futian-moving`, compared on unseen, paired seeds.

python benchmarks/controllers.py table FOLDER...
"""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

import waimai
from waimai.scenarios.results.means import half_interval
from waimai.scenarios.training.shifts import shift_settings

SCENARIO = "futian-moving"
FIRST_SEED = 1000


def print_table(folders: list[str], seeds: int, with_shifts: bool) -> None:
    """A Markdown table of each policy's gain over the rivals. Under a shift, the only rival is doing nothing."""
    policies = {"nothing": "holding", "`constant`, tuned": "constant", "`surge`, tuned": "surge"}
    policies |= {Path(folder).name: folder for folder in folders}
    shifts: dict[str, dict[str, Any]] = {"As trained": {}}
    if with_shifts:
        shifts |= shift_settings(waimai.load_scenario(SCENARIO))

    columns = {}
    for label, settings in shifts.items():
        comparison = waimai.compare(SCENARIO, list(policies.values()), settings=settings, seeds=seeds, seed=FIRST_SEED)
        reward = comparison.runs.pivot(index="seed", columns="arm", values="reward")
        rivals = ["holding"] if settings else ["holding", "constant", "surge"]
        for rival in rivals:
            title = f"{label}, over {rival} ({reward[rival].mean():,.0f})"
            columns[title] = [with_interval(reward[policy] - reward[rival]) for policy in policies.values()]

    print_row(["", *columns])
    print_row(["---"] * (len(columns) + 1))
    for row in zip(policies, *columns.values(), strict=True):
        print_row(row)


def with_interval(gains: pd.Series) -> str:
    return f"{gains.mean():+,.0f} ± {half_interval(gains):,.0f}"


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=("table",))
    parser.add_argument("folders", nargs="*", help="The trainings' folders.")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--shifts", action="store_true")
    arguments = parser.parse_args()
    print_table(arguments.folders, arguments.seeds, arguments.shifts)


if __name__ == "__main__":
    main()
