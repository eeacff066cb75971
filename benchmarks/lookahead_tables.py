"""`lookahead` against its rivals on unseen paired seeds: its ablation, and worlds that it was not trained in."""

import argparse
from pathlib import Path
from typing import Any

import waimai

FIRST_SEED = 1000
LOOKAHEAD = {"policy.name": "lookahead"}
ABLATION = {
    "`rolling`": {"policy.name": "rolling"},
    "`lookahead`": LOOKAHEAD,
    "Without its pricing": LOOKAHEAD | {"policy.pricer": "personal"},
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


def line(label: str, comparison: waimai.Comparison, arm: int) -> str:
    first, figures = (comparison.summary["arms"][at]["figures"] for at in (0, arm))
    reward, orders = figures["reward"], first["orders"]["mean"]
    gap = f"{reward['difference']:+,.0f} ± {reward['high'] - reward['difference']:,.0f}"
    points = (f"{100 * figures[name]['difference'] / orders:+.2f}" for name in ("lost", "late"))
    return f"| {' | '.join([label, gap, format(reward['difference'] / first['pay']['mean'], '+.1%'), *points])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("ablation", "elsewhere"))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--out", type=Path, help="A folder for the ablation's comparison.")
    asked = parser.parse_args()
    seeds = {"seeds": asked.seeds, "seed": FIRST_SEED}
    print("| | Reward (95%) | Of the rival's pay | Lost, points | Late, points |\n|---|--:|--:|--:|--:|")
    if asked.table == "ablation":
        comparison = waimai.compare("shenzhen", arms=ABLATION, out=asked.out, **seeds)
        print("\n".join(line(label, comparison, at) for at, label in enumerate(ABLATION) if at))
        return
    for label, (scenario, settings) in ELSEWHERE.items():
        print(
            line(label, waimai.compare(scenario, ["holding", "lookahead"], settings=settings, **seeds), 1), flush=True
        )


if __name__ == "__main__":
    main()
