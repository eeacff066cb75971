"""Every built-in policy on 20 paired seeds that no tuning or training has met, as a Markdown table.

python benchmarks/policy_table.py study-peak --set couriers.count=500 --also "no warm start" runs/cold
"""

import argparse
import re
from typing import Any

from tune_rivals import TUNED

import waimai

FIRST_SEED = 1000


def arms_for(scenario: str) -> dict[str, dict[str, Any]]:
    arms: dict[str, dict[str, Any]] = {}
    for matcher in ("nearest", "random", "myopic", "holding"):
        for pricer in ("personal", "flat"):
            arms[f"`{matcher}`, `{pricer}`"] = {"policy.name": matcher, "policy.pricer": pricer}
    teacher = waimai.load_scenario(scenario).train.teacher
    if keys := [f"{key} = {value}" for key, value in teacher.items() if key != "name"]:
        arms[f"`{teacher['name']}` with `{', '.join(keys)}`"] = {f"policy.{k}": v for k, v in teacher.items()}
    for matcher, tuned in TUNED.items() if scenario == "shenzhen" else ():
        arms[f"`{matcher}`, `personal`, tuned"] = {"policy": {"name": matcher} | tuned}
    arms["`attention`, shipped"] = {"policy.name": "attention"}
    return arms | {"`rolling`, `personal`": {"policy.name": "rolling"}, "`lookahead`": {"policy.name": "lookahead"}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenario")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    parser.add_argument("--also", nargs=2, action="append", default=[], metavar=("LABEL", "POLICY"))
    parser.add_argument("--only", metavar="PATTERN", default="", help="Run the first row, and those that match.")
    asked = parser.parse_args()
    arms = arms_for(asked.scenario) | {label: {"policy.name": policy} for label, policy in asked.also}
    arms = {label: arm for at, (label, arm) in enumerate(arms.items()) if not at or re.search(asked.only, label)}
    comparison = waimai.compare(asked.scenario, arms=arms, settings=asked.set, seeds=20, seed=FIRST_SEED)

    print("| Policy | Reward | Against the first row (95%) | Lost | Late | Refused | Median minutes |")
    print("|---" + "|--:" * 6 + "|")
    for arm in comparison.summary["arms"]:
        reward, mean = arm["figures"]["reward"], {name: figure["mean"] for name, figure in arm["figures"].items()}
        gap = f"{reward['difference']:+,.0f} ± {reward['high'] - reward['difference']:,.0f}"
        shares = mean["lost"] / mean["orders"], mean["late"] / mean["orders"], mean["refusals"] / mean["offers"]
        cells = f"{mean['reward']:,.0f}", gap, *(f"{s:.1%}" for s in shares), f"{mean['delivery_median_min']:.1f}"
        print(f"| {arm['label']} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
