"""Train every courier learner on the bundled quests, on several seeds, and print the share of quests that each wins.

This gives the tables under "Quests" in docs/performance.md. Trainings that FOLDER already holds are not run again.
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
from waimai.policies.rl.seeds import draw_seeds
from waimai.scenarios.experiments.run import play
from waimai.scenarios.loading.scenario import prepare_scenario
from waimai.scenarios.results.means import half_interval

QUESTS = ("quest-easy", "quest-medium", "quest-hard")
BASELINE = "accept-all"
# Each learner's policy and settings.
LEARNERS: dict[str, tuple[str, dict[str, Any]]] = {
    "options": ("options", {}),
    "flat-dqn": ("flat-dqn", {}),
    "tabular": ("options", {"options.form": "tabular"}),
    "hidden": ("options", {"quest.hidden": True}),
    "flat-hidden": ("flat-dqn", {"quest.hidden": True}),
}

Evaluation = dict[str, Any]
"""The contents of a training's evaluation.json."""


def train_or_read(folder: Path, quest: str, learner: str, seed: int) -> Evaluation:
    """Finish one training, unless it is finished already."""
    out = folder / f"{quest}-{learner}-{seed}"
    evaluation_path = out / "evaluation.json"
    if not evaluation_path.is_file():
        policy, settings = LEARNERS[learner]
        waimai.train(quest, policy, out=out, seed=seed, settings=settings, resume=out.exists())
    return json.loads(evaluation_path.read_text("utf-8"))


def baseline_completion(quest: str, seed: int) -> float:
    """The share of quests that the baseline wins, on the unseen days by which a training of this seed is judged."""
    options = waimai.load_scenario(quest).options
    loaded = prepare_scenario(quest, BASELINE, None, {"quest.followers": options.unseen_followers})
    days = draw_seeds(stream(seed, "unseen"), options.unseen_episodes)
    return fmean(play(loaded, day).summary["completed"] for day in days)


def print_completion(name: str, completed: pd.Series, first_completed: pd.Series, seconds: float) -> None:
    """Print one line of the table. Each series has a share for each seed, and the gap is paired by seed."""
    gap_points = 100 * (first_completed - completed)
    interval = f" ± {half_interval(gap_points):.1f}" if len(gap_points) > 1 else ""
    print(
        f"  {name}: {completed.mean():.1%} ({completed.min():.1%} to {completed.max():.1%}), "
        f"in at most {seconds:.0f} s; {gap_points.mean():.1f}{interval} points behind the first"
    )


def print_induced(induced: dict[str, Any]) -> None:
    """Print the size of an induced rule, and how well it agrees with the true one."""
    agreements = []
    for outcome in OUTCOMES:
        figures = induced[outcome]
        if figures["traces"]:
            agreements.append(f"{outcome} {figures['agreement']:.2%} of {figures['traces']}")
    print(f"  induced: {induced['states']} states; {', '.join(agreements)}")


def benchmark(folder: Path, quest: str, learners: list[str], seeds: range) -> None:
    """Print the table of one quest."""
    evaluations = {}
    completed = pd.DataFrame()
    for learner in learners:
        evaluations[learner] = [train_or_read(folder, quest, learner, seed) for seed in seeds]
        completed[learner] = [evaluation["completed"] for evaluation in evaluations[learner]]
    completed[BASELINE] = [baseline_completion(quest, seed) for seed in seeds]

    print(quest)
    for name in completed:
        seconds = max((evaluation["seconds"] for evaluation in evaluations.get(name, [])), default=0)
        print_completion(name, completed[name], completed[learners[0]], seconds)
    for evaluation in evaluations.get("hidden", []):
        print_induced(evaluation["induced"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the trainings are kept")
    parser.add_argument("--quests", nargs="+", default=QUESTS, help="the scenarios")
    parser.add_argument("--learners", nargs="+", default=list(LEARNERS), choices=LEARNERS)
    parser.add_argument("--seeds", type=int, default=5, help="trainings of each learner on each quest")
    arguments = parser.parse_args()
    for quest in arguments.quests:
        benchmark(arguments.folder, quest, arguments.learners, range(arguments.seeds))


if __name__ == "__main__":
    main()
