"""Zone controllers in `futian-moving`: tuning the two baselines, and the table on unseen paired seeds.

python benchmarks/controllers.py tune surge
python benchmarks/controllers.py table FOLDER...
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from tune_rivals import tune

import waimai
from waimai.scenarios.experiments.compare import half_interval
from waimai.scenarios.training.zones import shifts_of

SCENARIO, FIRST_SEED, ZONES = "futian-moving", 1000, 9
SIZES = {"surge": 5, "constant": 2 + ZONES}


def keys_at(policy: str, weights: np.ndarray) -> dict[str, Any]:
    weights = weights.astype(float)
    shared = {"price": 1 + 0.004 * weights[0], "hold_min": max(1.5 * weights[1], 0)}
    if policy == "constant":
        return shared | {"pull": (0.3 * weights[2:]).clip(-1, 1).tolist()}
    gains = {"price_gain": 0.003 * weights[2], "hold_gain": weights[3], "pull_gain": 0.8 * np.exp(0.35 * weights[4])}
    return shared | gains


def table(folders: list[str], seeds: int, shifted: bool) -> None:
    arms = {"nothing": "holding", "`constant`, tuned": "constant", "`surge`, tuned": "surge"}
    arms |= {Path(folder).name: folder for folder in folders}
    worlds = {"As trained": {}} | (shifts_of(waimai.load_scenario(SCENARIO)) if shifted else {})
    columns = {}
    for config, settings in worlds.items():
        runs = waimai.compare(SCENARIO, list(arms.values()), settings=settings, seeds=seeds, seed=FIRST_SEED).runs
        reward = runs.pivot(index="seed", columns="arm", values="reward")
        for rival in ["holding", *["constant", "surge"] * (not settings)]:
            gaps = reward.sub(reward[rival], axis=0)
            cells = [f"{gaps[name].mean():+,.0f} ± {half_interval(gaps[name]):,.0f}" for name in arms.values()]
            columns[f"{config}, over {rival} ({reward[rival].mean():,.0f})"] = cells
    for row in (["", *columns], ["---"] * (len(columns) + 1), *zip(arms, *columns.values(), strict=True)):
        print(f"| {' | '.join(row)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=("tune", "table"))
    parser.add_argument("names", nargs="*", help="The baseline to tune, or the trainings' folders.")
    parser.add_argument("--episodes", type=int, default=240)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--shifts", action="store_true")
    asked = parser.parse_args()
    if asked.job == "table":
        table(asked.names, asked.seeds, asked.shifts)
    else:
        tune(SCENARIO, asked.names[0], SIZES[asked.names[0]], keys_at, asked.episodes)


if __name__ == "__main__":
    main()
