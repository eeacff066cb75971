"""How well 500 scripted answers, one in ten of them wrong, teach a hidden mix of goals."""

import argparse
from pathlib import Path

import torch

import waimai
from waimai.policies.control.preferences import Ensemble
from waimai.policies.control.settings import GOALS
from waimai.scenarios.control.panel import Panel

MIX = {"profit": 1.0, "lateness": 6.0, "lost": 10.0, "earnings": 0.3, "equality": 1.0}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    print(waimai.prefer("futian-moving", out=out / "asked", scripted=MIX))
    waimai.prefer("futian-moving", out=out / "fresh", scripted=MIX, count=1, runs=12, settings={"seed": 1})
    clips = Panel(out / "fresh").goals
    learned, true = (
        Ensemble.load(out / "asked")(clips).sum(dim=1),
        clips.sum(dim=1) @ torch.tensor([MIX[g] for g in GOALS]),
    )
    one, other = torch.triu_indices(len(clips), len(clips), 1)
    agreement = ((learned[one] > learned[other]) == (true[one] > true[other])).float().mean()
    print(f"Agreement with the mix, on all pairs of {len(clips)} clips of other runs: {agreement:.1%}")


if __name__ == "__main__":
    main()
