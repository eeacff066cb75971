"""Run the studies behind docs/findings.md, and print its tables. It resumes, and takes over two hours of CPU time."""

import argparse
import re
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import waimai
from waimai.scenarios.experiments.intervals import half_interval
from waimai.scenarios.experiments.study.result import load_study

Row = dict[str, str]
"""A row of a printed table: each cell's text, by its column's header."""


class Setup(NamedTuple):
    """What one study is run on."""

    scenario: str
    policy: str
    settings: list[str]


ANNEALED = ["choice.name=annealed"]
SHORTER = ["study.regret_seeds=2", "study.inference_seeds=0", "choice.episodes=200"]
CONSENT_ONLY = ['study.regimes=["no-regulation", "consent"]', *SHORTER]
# The short studies that show how much the assumptions matter, with what each one changes.
VARIATIONS = {
    "placebo-thompson": ["policy.pricer=flat"],
    "placebo": [*ANNEALED, "policy.pricer=flat"],
    "cold-start": [*ANNEALED, "privacy.cold_start=true"],
    "narrow": [*ANNEALED, "couriers.reservation=[0.97, 1.03]"],
    "wide": [*ANNEALED, "couriers.reservation=[0.7, 1.3]"],
}
# A platform that learns, on three training seeds. One platform serves both regimes, and the couriers take larger
# steps, to settle in a sixth of their usual episodes.
LEARNING = [
    'study.regimes=["no-regulation", "consent"]',
    "study.training_seeds=3",
    "study.pretrain_episodes=40",
    "study.finetune_episodes=0",
    "train.orders_per_hour=6000",
    "train.evaluate_every=20",
    "train.evaluation_episodes=2",
    *ANNEALED,
    "choice.episodes=50",
    "choice.options.rate=0.001",
    "choice.options.min_level_step=0.05",
    "study.settle_episodes=10",
    "study.seeds=6",
    "study.regret_seeds=2",
    "study.inference_seeds=0",
]
STUDIES = {
    "myopic": Setup("study-peak", "myopic", ANNEALED),
    "peak": Setup("study-peak", "attention", []),
    "offpeak": Setup("study-offpeak", "attention", []),
    "shenzhen": Setup("shenzhen", "holding", ANNEALED),
    "lookahead": Setup("study-peak", "lookahead", ANNEALED + SHORTER),
    **{name: Setup("study-peak", "myopic", CONSENT_ONLY + settings) for name, settings in VARIATIONS.items()},
    "value": Setup("study-peak", "value", LEARNING),
}
CLAIM_FORMATS = {"working": ",.1f", "delivered": ",.1f", "reward": ",.0f", "delivery_min": ".2f", "late_share": ".2%"}
LEVEL_FORMATS = CLAIM_FORMATS | {"withhold_share": ".1%", "earnings": ".1f", "gini": ".3f"}


def print_table(rows: list[Row]) -> None:
    """Print the rows as a Markdown table, with true minus signs."""
    headers = list(rows[0])
    lines = [headers, ["---"] * len(headers)]
    lines += [list(row.values()) for row in rows]
    text = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    print(re.sub(r"-(?=\d)", "−", text), end="\n\n")


def format_difference(figure: str, difference: float, half_width: float) -> str:
    """A difference with its sign, and half the width of its interval."""
    number_format = CLAIM_FORMATS[figure]
    return f"{difference:+{number_format}} ± {half_width:{number_format}}"


def claim_rows(name: str, study: waimai.Study) -> list[Row]:
    """A row for each regulated regime, with each claim's difference and verdict."""
    rows = []
    measured = study.tables["claims"].dropna(subset="difference")
    for regime, claims in measured.groupby("regime", sort=False):
        row = {"Study": name, "Regime": regime}
        for claim in claims.itertuples():
            difference = format_difference(claim.figure, claim.difference, claim.high - claim.difference)
            row[claim.claim] = f"{difference}, {claim.verdict}"
        rows.append(row)
    return rows


def level_rows(name: str, study: waimai.Study) -> list[Row]:
    """A row for each regime, with its mean figures, how well its choices settled, and the fleet's regret.

    Over several training seeds, `moved` is that of the one that settled least.
    """
    means = study.tables["regimes"].pivot(index="regime", columns="figure", values="mean")
    regrets = study.tables["regret"].query("decile == 0").set_index("regime")
    by_regime = study.tables["convergence"].groupby("regime", sort=False)
    convergence = by_regime.agg({"moved": "max", "mse": "mean", "mse_of_means": "mean"})
    rows = []
    for training in convergence.itertuples():
        regime = training.Index
        regret = regrets.loc[regime]
        row = {"Study": name, "Regime": regime}
        for figure, number_format in LEVEL_FORMATS.items():
            row[figure] = format(means.loc[regime, figure], number_format)
        row["moved"] = f"{100 * training.moved:.1f}"
        row["mse"] = f"{training.mse:.0f} / {training.mse_of_means:.0f}"
        row["regret"] = f"{regret.regret:.2f} ± {regret.high - regret.regret:.2f}"
        rows.append(row)
    return rows


def training_seed_rows(name: str, study: waimai.Study) -> list[Row]:
    """A row for each regulated regime and training seed, with the difference that each claim is about."""
    trainings = study.tables["trainings"].query("regime != 'no-regulation'")
    differences = trainings.pivot(index=["regime", "training_seed"], columns="figure", values="difference")
    rows = []
    for (regime, training_seed), figures in differences.loc[trainings.regime.unique()].iterrows():
        row = {"Study": name, "Regime": regime, "Training seed": str(training_seed)}
        for figure, number_format in CLAIM_FORMATS.items():
            row[figure] = format(figures[figure], f"+{number_format}")
        rows.append(row)
    return rows


def platform_rows(name: str, study: waimai.Study) -> list[Row]:
    """A row for each training seed, with its platform's reward on the evaluation mixes, untrained and trained."""
    rows = []
    for platform in study.tables["platforms"].itertuples():
        rewards = {"Untrained": f"{platform.start_reward:,.0f}", "Trained": f"{platform.best_reward:,.0f}"}
        rows.append({"Study": name, "Training seed": str(platform.training_seed)} | rewards)
    return rows


def couriers_brought_out(study: waimai.Study) -> pd.DataFrame:
    """How many more couriers work than without regulation, with a row for each seed and a column for each regime."""
    working = study.tables["runs"].pivot(index="seed", columns="regime", values="working")
    unregulated = working.pop("no-regulation")
    return working.sub(unregulated, axis=0)


def peak_rows(peak: waimai.Study, offpeak: waimai.Study) -> list[Row]:
    """A row for each regulated regime, with how many more couriers it brings out at peak than off-peak."""
    gaps = couriers_brought_out(peak) - couriers_brought_out(offpeak)
    half_width = half_interval(gaps)
    rows = []
    for regime in gaps:
        gap = format_difference("working", gaps[regime].mean(), half_width[regime])
        rows.append({"Regime": regime, "Peak less off-peak": gap})
    return rows


def run_study(name: str, root: Path) -> waimai.Study:
    """Run or resume one of `STUDIES` in its folder under `root`, and say how long that took."""
    setup = STUDIES[name]
    started = time.perf_counter()
    study = waimai.study(setup.scenario, setup.policy, out=root / name, settings=["seed=1000", *setup.settings])
    minutes = (time.perf_counter() - started) / 60
    print(f"{name}: {minutes:.1f} min", file=sys.stderr, flush=True)
    return study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder that gets a folder for each study")
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES), help="the studies to run")
    parser.add_argument("--stored", action="store_true", help="print the tables of finished studies, and run nothing")
    arguments = parser.parse_args()
    studies = {}
    for name in arguments.only:
        studies[name] = load_study(arguments.out / name) if arguments.stored else run_study(name, arguments.out)

    for make_rows in (level_rows, claim_rows):
        rows = []
        for name, study in studies.items():
            rows += make_rows(name, study)
        print_table(rows)
    if "peak" in studies and "offpeak" in studies:
        print_table(peak_rows(studies["peak"], studies["offpeak"]))
    for name, study in studies.items():
        if "training_seeds" in study.summary:
            print_table(training_seed_rows(name, study))
            print_table(platform_rows(name, study))
            print(*study.summary["cautions"], sep="\n", file=sys.stderr)


if __name__ == "__main__":
    main()
