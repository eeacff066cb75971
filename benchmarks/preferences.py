"""How well 500 scripted answers, one in ten of them wrong, teach a hidden mix of goals, and what a controller
gains that is trained on them.
"""

import argparse
from pathlib import Path

import pandas as pd
import torch

import waimai
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.rl.weights import read_tensors
from waimai.policies.zones.preferences import Ensemble
from waimai.policies.zones.settings import GOALS
from waimai.scenarios.experiments.compare import half_interval
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.preferences import PreferenceDataset
from waimai.scenarios.training.zones import play_day

SCENARIO, SEEDS = "futian-moving", range(1000, 1020)
MIX = {"profit": 1.0, "lateness": 6.0, "lost": 10.0, "earnings": 0.3, "equality": 1.0}


def agreement_of(out: Path) -> None:
    print(waimai.prefer(SCENARIO, out=out / "asked", scripted=MIX))
    waimai.prefer(SCENARIO, out=out / "fresh", scripted=MIX, count=1, runs=12, settings={"seed": 1})
    clips = PreferenceDataset(out / "fresh").goals
    learned, true = (
        Ensemble.load(out / "asked")(clips).sum(dim=1),
        clips.sum(dim=1) @ torch.tensor([MIX[g] for g in GOALS]),
    )
    one, other = torch.triu_indices(len(clips), len(clips), 1)
    agreement = ((learned[one] > learned[other]) == (true[one] > true[other])).float().mean()
    print(f"Agreement with the mix, on all pairs of {len(clips)} clips of other runs: {agreement:.1%}")


def gains(out: Path) -> None:
    """By the mix itself, over the levers at rest."""
    rewards = {"on-mix": {"control.goals": MIX}, "on-answers": {"control.reward": out / "asked"}}
    weights = {"at rest": None}
    for name, settings in rewards.items():
        if not (out / name / "evaluation.json").is_file():
            waimai.train(
                SCENARIO, "ppo", out=out / name, episodes=600, settings=settings | {"control.shift_episodes": 0}
            )
        weights[name] = read_tensors(best_weights_path(out / name))[0]
    loaded, mix = (
        LoadedScenario(waimai.load_scenario(SCENARIO), with_policy=False),
        torch.tensor([MIX[goal] for goal in GOALS]),
    )
    got = pd.DataFrame(
        {
            name: [float(play_day(loaded, "ppo", own, seed, None).goals.mean(dim=1).sum(dim=0) @ mix) for seed in SEEDS]
            for name, own in weights.items()
        }
    )
    gain = got.drop(columns="at rest").sub(got["at rest"], axis=0)
    for name, own in gain.items():
        print(f"{name}: {own.mean():+.2f} ± {half_interval(own):.2f}, or {own.mean() / gain['on-mix'].mean():.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    agreement_of(out := parser.parse_args().out)
    gains(out)


if __name__ == "__main__":
    main()
