"""How well 500 scripted answers, one in ten of them wrong, teach the judge's hidden weights of the goals, and what a
controller gains when it is trained on the reward that is fitted to them.
"""

import argparse
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

import waimai
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.rl.weights import read_tensors
from waimai.policies.zones.reward_model import RewardEnsemble
from waimai.policies.zones.settings import goal_weights
from waimai.policies.zones.trainer import Rollout
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.results.means import half_interval
from waimai.scenarios.training.preferences import PreferenceDataset
from waimai.scenarios.training.zones import play_episode

SCENARIO = "futian-moving"
SEEDS = range(1000, 1020)
TRAINING_EPISODES = 600
JUDGE = {"profit": 1.0, "lateness": 6.0, "lost": 10.0, "earnings": 0.3, "equality": 1.0}
JUDGE_WEIGHTS = torch.tensor(goal_weights(JUDGE))


def print_agreement(out: Path) -> None:
    """Fit a reward, and see how often it ranks two clips of other runs as the judge's weights do."""
    print(waimai.prefer(SCENARIO, out=out / "asked", scripted=JUDGE))
    waimai.prefer(SCENARIO, out=out / "fresh", scripted=JUDGE, count=1, runs=12, settings={"seed": 1})
    clip_goals = PreferenceDataset(out / "fresh").goals
    learned = RewardEnsemble.load(out / "asked")(clip_goals).sum(dim=1)
    true = clip_goals.sum(dim=1) @ JUDGE_WEIGHTS
    first, second = torch.triu_indices(len(clip_goals), len(clip_goals), 1)
    agrees = (learned[first] > learned[second]) == (true[first] > true[second])
    print(f"Agreement with the mix, on all pairs of {len(clip_goals)} clips of other runs: {agrees.float().mean():.1%}")


def print_gains(out: Path) -> None:
    """Train on the judge's weights and on the fitted reward. Score both by the weights, against the levers at rest."""
    trained = {
        "on-mix": train_once(out / "on-mix", {"control.goals": JUDGE}),
        "on-answers": train_once(out / "on-answers", {"control.reward": out / "asked"}),
    }
    loaded = LoadedScenario(waimai.load_scenario(SCENARIO), with_policy=False)
    at_rest = true_returns(loaded, None)
    gains = {name: true_returns(loaded, tensors) - at_rest for name, tensors in trained.items()}
    for name, gain in gains.items():
        share = gain.mean() / gains["on-mix"].mean()
        print(f"{name}: {gain.mean():+.2f} ± {half_interval(gain):.2f}, or {share:.0%}")


def train_once(folder: Path, settings: dict[str, object]) -> dict[str, Tensor]:
    """The best weights of `ppo`, which is trained unless the folder holds a finished training."""
    if not (folder / "evaluation.json").is_file():
        settings = settings | {"control.shift_episodes": 0}
        waimai.train(SCENARIO, "ppo", out=folder, episodes=TRAINING_EPISODES, settings=settings)
    return read_tensors(best_weights_path(folder)).tensors


def true_returns(loaded: LoadedScenario, tensors: dict[str, Tensor] | None) -> pd.Series:
    """Each seed's return by the judge's weights. Without `tensors` the levers stay at rest."""
    returns = []
    for seed in SEEDS:
        episode = play_episode(loaded, "ppo", tensors, Rollout(seed))
        returns.append(float(episode.market_goals().sum(dim=0) @ JUDGE_WEIGHTS))
    return pd.Series(returns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    print_agreement(out)
    print_gains(out)


if __name__ == "__main__":
    main()
