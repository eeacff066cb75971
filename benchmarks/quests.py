"""Couriers on the bundled quests: train every learner on several seeds, and give the tables.

Trainings that FOLDER already holds are not run again.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

import waimai
from waimai.model.config.quests.automaton import OUTCOMES
from waimai.model.streams import stream
from waimai.policies.rl.seeds import FIRST_SEED
from waimai.scenarios.experiments.compare import half_interval
from waimai.scenarios.experiments.run import play
from waimai.scenarios.loading.scenario import prepare_scenario

QUESTS = ("quest-easy", "quest-medium", "quest-hard")
LEARNERS: dict[str, tuple[str, dict[str, Any]]] = {
    "options": ("options", {}),
    "flat-dqn": ("flat-dqn", {}),
    "tabular": ("options", {"options.form": "tabular"}),
    "hidden": ("options", {"quest.hidden": True}),
    "flat-hidden": ("flat-dqn", {"quest.hidden": True}),
}


def evaluation(folder: Path, quest: str, learner: str, seed: int) -> dict[str, Any]:
    out = folder / f"{quest}-{learner}-{seed}"
    if not (out / "evaluation.json").is_file():
        policy, settings = LEARNERS[learner]
        waimai.train(quest, policy, out=out, seed=seed, settings=settings, resume=out.exists())
    return json.loads((out / "evaluation.json").read_text())


def accepting(quest: str, seed: int) -> float:
    """On the shifts by which a training of that seed is judged."""
    options = waimai.load_scenario(quest).options
    loaded = prepare_scenario(quest, "accept-all", None, {"quest.followers": options.unseen_followers})
    days = stream(seed, "unseen").integers(FIRST_SEED, 2**62, options.unseen_episodes).tolist()
    return fmean(play(loaded, day).summary["completed"] for day in days)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quests", nargs="+", default=QUESTS)
    parser.add_argument("--learners", nargs="+", default=list(LEARNERS), choices=LEARNERS)
    parser.add_argument("--seeds", type=int, default=5)
    asked = parser.parse_args()
    seeds = range(asked.seeds)
    for quest in asked.quests:
        found = {name: [evaluation(asked.folder, quest, name, seed) for seed in seeds] for name in asked.learners}
        shares = pd.DataFrame({name: [one["completed"] for one in runs] for name, runs in found.items()})
        shares["accept-all"] = [accepting(quest, seed) for seed in seeds]
        print(quest)
        for name, own in shares.items():
            lead, seconds = shares.iloc[:, 0] - own, max((one["seconds"] for one in found.get(name, ())), default=0)
            print(
                f"  {name}: {own.mean():.1%} ({own.min():.1%} to {own.max():.1%}), in at most {seconds:.0f} s; "
                f"{100 * lead.mean():.1f} ± {100 * half_interval(lead):.1f} points behind the first"
            )
        for induced in (one["induced"] for one in found.get("hidden", ())):
            classes = (f"{name} {induced[name]['agreement']:.2%} of {induced[name]['traces']}" for name in OUTCOMES)
            print(f"  induced: {induced['states']} states; {', '.join(classes)}")


if __name__ == "__main__":
    main()
