"""`lookahead` against its rivals on unseen paired seeds: ablated, retrained, over a day, and elsewhere."""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from tune_rivals import TUNED

import waimai
from waimai.scenarios.experiments.compare import half_interval

FIRST_SEED = 1000
LOOKAHEAD = {"policy.name": "lookahead"}
ROLLING = {"`rolling`": {"policy.name": "rolling"}}
ABLATION = ROLLING | {
    "`lookahead`": LOOKAHEAD,
    "Without its pricing": LOOKAHEAD | {"policy.without": ["pricing"]},
    "Without its value": LOOKAHEAD | {"policy.without": ["value"]},
    "Without its holding": LOOKAHEAD | {"policy.without": ["holding"]},
    "Without its training": LOOKAHEAD | {"policy.without": ["training"]},
}
ELSEWHERE: dict[str, tuple[str, dict[str, Any]]] = {
    "`hong-kong`": ("hong-kong", {}),
    "Half the fleet": ("shenzhen", {"couriers.count": 500}),
    "Double the fleet": ("shenzhen", {"couriers.count": 2000}),
    "Rain": ("shenzhen", {"conditions.rain": True}),
    "Everyone withholds": ("shenzhen", {"privacy.withhold": 1}),
}


def line(label: str, runs: pd.DataFrame, arm: str, rival: str) -> str:
    ours, theirs = (
        runs[runs.arm == name].set_index("seed")[["reward", "lost", "late", "orders", "pay"]] for name in (arm, rival)
    )
    gap, orders = ours - theirs, theirs.orders.mean()
    cells = [
        f"{gap.reward.mean():+,.0f} ± {half_interval(gap.reward):,.0f}",
        f"{gap.reward.mean() / theirs.pay.mean():+.1%}",
    ]
    return (
        f"| {' | '.join([label, *cells, *(f'{100 * gap[name].mean() / orders:+.2f}' for name in ('lost', 'late'))])} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("ablation", "trainings", "day", "elsewhere"))
    parser.add_argument("folders", nargs="*", help="The trainings.")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--out", type=Path, help="A folder for the comparison.")
    asked = parser.parse_args()
    seeds = {"seeds": asked.seeds, "seed": FIRST_SEED}
    holding = {"`holding`": {"policy.name": "holding"}, "tuned": {"policy": {"name": "holding"} | TUNED["holding"]}}
    print("| | Reward (95%) | Of the rival's pay | Lost, points | Late, points |\n|---|--:|--:|--:|--:|")
    if asked.table == "elsewhere":
        for label, (scenario, settings) in ELSEWHERE.items():
            runs = waimai.compare(scenario, arms=holding | {"lookahead": LOOKAHEAD}, settings=settings, **seeds).runs
            for rival, remark in zip(holding, (label, "… against it tuned"), strict=True):
                print(line(remark, runs, "lookahead", rival), flush=True)
        return
    arms = {
        "ablation": ABLATION,
        "trainings": ROLLING | {Path(folder).name: {"policy.name": folder} for folder in asked.folders},
        "day": ROLLING | {"`lookahead`": LOOKAHEAD, "`holding`, tuned": holding["tuned"]},
    }[asked.table]
    scenario = "shenzhen-day" if asked.table == "day" else "shenzhen"
    runs = waimai.compare(scenario, arms=arms, out=asked.out, **seeds).runs
    print("\n".join(line(label, runs, label, "`rolling`") for label in list(arms)[1:]))


if __name__ == "__main__":
    main()
