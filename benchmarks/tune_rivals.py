"""Tune a hand rule's keys and its pricer's with the evolution strategy that trains `lookahead`, on training seeds.

python benchmarks/tune_rivals.py shenzhen rolling --episodes 240
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from waimai.policies.dispatch.lookahead.evolution import EvolutionTrainer, Trial
from waimai.policies.rl.settings import TrainingConfig
from waimai.policies.rl.trainer import TrainingContext
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.scenario import LoadedScenario, prepare_scenario
from waimai.scenarios.training.dispatch import play_trial

KeysAt = Callable[[str, np.ndarray], dict[str, Any]]
"""From a policy's name and a point of the search to the policy's keys."""

# For each key: where it starts, and the logarithm of the factor that a step of 1 in the search puts on it.
SHARER_STAKE = (0.03, 0.2)
KEYS = {
    "myopic": {"sharer_stake": SHARER_STAKE, "minute_cost": (0.1, 0.5)},
    "holding": {
        "sharer_stake": SHARER_STAKE,
        "urgency": (0.4, 0.3),
        "early_bar": (1.0, 0.05),
        "late_bar": (1.4, 0.08),
        "patience_min": (10, 0.2),
        "margin_min": (6, 0.2),
        "lead_min": (5, 0.2),
        "slack_min": (1, 0.3),
    },
    "rolling": {
        "sharer_stake": SHARER_STAKE,
        "urgency": (0.1, 0.3),
        "busy": (0.05, 0.4),
        "scarcity": (0.6, 0.3),
        "lateness": (1, 0.2),
        "margin_min": (2, 0.2),
        "notice_min": (3, 0.15),
        "ahead_min": (1.5, 0.3),
        "lead_min": (0.1, 0.4),
        "slack_min": (3, 0.25),
        "horizon_min": (8, 0.12),
        "reach_min": (3, 0.25),
        "roam_min": (15, 0.25),
    },
}
# The tuned keys for `shenzhen`. Those of `rolling` are its defaults, with the scenario's preset.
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


def scaled_keys(policy: str, point: np.ndarray) -> dict[str, float]:
    """A hand rule's keys at a point of the search."""
    keys = {}
    for key, coordinate in zip(KEYS[policy], point, strict=True):
        start, step = KEYS[policy][key]
        keys[key] = float(start * np.exp(step * coordinate))
    return keys


def play_with_keys(loaded: LoadedScenario, trial: Trial, keys: dict[str, Any]) -> tuple[float, float]:
    """One episode's reward and total costs, under the scenario's policy with these keys."""
    varied = LoadedScenario(load_scenario(loaded.scenario, {"policy": keys}))
    return play_trial(varied, trial, varied.factory.make())


def tune(scenario: str, policy: str, dimensions: int, keys_at: KeysAt, episodes: int) -> None:
    """Search from the point 0 in so many dimensions, and print the keys at each evaluation."""
    loaded = prepare_scenario(scenario, policy)
    settings = TrainingConfig(episodes=episodes, mixes=False, evaluate_every=80, evaluation_episodes=4)
    with Pool() as pool, TemporaryDirectory() as folder:

        def play(trials: Sequence[Trial]) -> list[tuple[float, float]]:
            jobs = [(loaded, trial, keys_at(policy, trial.weights["keys"])) for trial in trials]
            return TaskRunner(pool, [loaded]).all(play_with_keys, jobs)

        def print_evaluation(_: object) -> None:
            row = trainer.rows[-1]
            if "evaluation" in row:
                keys = keys_at(policy, trainer.mean.numpy())
                rounded = {key: np.round(value, 4).tolist() for key, value in keys.items()}
                print(f"After {row['episode']} episodes, {row['evaluation']:,.0f}: {rounded}", flush=True)

        context = TrainingContext(settings, 0, Path(folder), {}, torch.device("cpu"))
        trainer = EvolutionTrainer(context, {"keys": np.zeros(dimensions, np.float32)}, play)
        trainer.begin()
        trainer.run(print_evaluation)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenario")
    parser.add_argument("policy", choices=KEYS)
    parser.add_argument("--episodes", type=int, default=240)
    arguments = parser.parse_args()
    tune(arguments.scenario, arguments.policy, len(KEYS[arguments.policy]), scaled_keys, arguments.episodes)


if __name__ == "__main__":
    main()
