"""Run the studies behind docs/findings.md, and print its tables. It resumes, and takes over an hour on two cores."""

import argparse
import re
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import waimai
from waimai.scenarios.experiments.intervals import half_interval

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
STUDIES = {
    "myopic": Setup("study-peak", "myopic", ANNEALED),
    "peak": Setup("study-peak", "attention", []),
    "offpeak": Setup("study-offpeak", "attention", []),
    "shenzhen": Setup("shenzhen", "holding", ANNEALED),
    "lookahead": Setup("study-peak", "lookahead", ANNEALED + SHORTER),
    **{name: Setup("study-peak", "myopic", CONSENT_ONLY + settings) for name, settings in VARIATIONS.items()},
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
    for regime, claims in study.tables["claims"].groupby("regime", sort=False):
        row = {"Study": name, "Regime": regime}
        for claim in claims.itertuples():
            difference = format_difference(claim.figure, claim.difference, claim.high - claim.difference)
            row[claim.claim] = f"{difference}, {claim.verdict}"
        rows.append(row)
    return rows


def level_rows(name: str, study: waimai.Study) -> list[Row]:
    """A row for each regime, with its mean figures, how well its choices settled, and the fleet's regret."""
    means = study.tables["regimes"].pivot(index="regime", columns="figure", values="mean")
    regrets = study.tables["regret"].query("decile == 0").set_index("regime")
    rows = []
    for training in study.tables["convergence"].itertuples():
        regime = training.regime
        regret = regrets.loc[regime]
        row = {"Study": name, "Regime": regime}
        for figure, number_format in LEVEL_FORMATS.items():
            row[figure] = format(means.loc[regime, figure], number_format)
        row["moved"] = f"{100 * training.moved:.1f}"
        row["mse"] = f"{training.mse:.0f} / {training.mse_of_means:.0f}"
        row["regret"] = f"{regret.regret:.2f} ± {regret.high - regret.regret:.2f}"
        rows.append(row)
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
    arguments = parser.parse_args()
    studies = {name: run_study(name, arguments.out) for name in arguments.only}

    for make_rows in (level_rows, claim_rows):
        rows = []
        for name, study in studies.items():
            rows += make_rows(name, study)
        print_table(rows)
    if "peak" in studies and "offpeak" in studies:
        print_table(peak_rows(studies["peak"], studies["offpeak"]))


if __name__ == "__main__":
    main()
