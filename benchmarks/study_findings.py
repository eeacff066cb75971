"""Run the studies behind docs/findings.md, and print its tables. It resumes, and takes over an hour on two cores."""

import argparse
import re
import sys
import time
from pathlib import Path

import pandas as pd

import waimai
from waimai.scenarios.experiments.compare import half_interval

ANNEALED = ["choice.name=annealed"]
CONSENT_ONLY = ['study.regimes=["no-regulation", "consent"]', "study.regret_seeds=2", "study.inference_seeds=0"]
CONSENT_ONLY += ["choice.episodes=200"]
VARIED = {
    "placebo-thompson": ["policy.pricer=flat"],
    "placebo": [*ANNEALED, "policy.pricer=flat"],
    "cold-start": [*ANNEALED, "privacy.cold_start=true"],
    "narrow": [*ANNEALED, "couriers.reservation=[0.97, 1.03]"],
    "wide": [*ANNEALED, "couriers.reservation=[0.7, 1.3]"],
}
STUDIES = {
    "myopic": ("study-peak", "myopic", ANNEALED),
    "peak": ("study-peak", "attention", []),
    "offpeak": ("study-offpeak", "attention", []),
    "shenzhen": ("shenzhen", "holding", ANNEALED),
    "lookahead": ("study-peak", "lookahead", ANNEALED + CONSENT_ONLY[1:]),
    **{name: ("study-peak", "myopic", CONSENT_ONLY + settings) for name, settings in VARIED.items()},
}
STYLES = {"working": ",.1f", "delivered": ",.1f", "reward": ",.0f", "delivery_min": ".2f", "late_share": ".2%"}


def show(rows: list[dict[str, str]]) -> None:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    print(re.sub(r"-(?=\d)", "−", "\n".join(f"| {' | '.join(line)} |" for line in lines)), end="\n\n")


def change(figure: str, difference: float, half: float) -> str:
    return f"{difference:+{STYLES[figure]}} ± {half:{STYLES[figure]}}"


def claims(name: str, study: waimai.Study) -> list[dict[str, str]]:
    rows = []
    for regime, made in study.tables["claims"].groupby("regime", sort=False):
        cells = {
            row.claim: f"{change(row.figure, row.difference, row.high - row.difference)}, {row.verdict}"
            for row in made.itertuples()
        }
        rows.append({"Study": name, "Regime": regime} | cells)
    return rows


def levels(name: str, study: waimai.Study) -> list[dict[str, str]]:
    means = study.tables["regimes"].pivot(index="regime", columns="figure", values="mean")
    regret = study.tables["regret"].query("decile == 0").set_index("regime")
    styles = STYLES | {"withhold_share": ".1%", "earnings": ".1f", "gini": ".3f"}
    return [
        {"Study": name, "Regime": row.regime}
        | {figure: format(means[figure][row.regime], style) for figure, style in styles.items()}
        | {"moved": f"{100 * row.moved:.1f}", "mse": f"{row.mse:.0f} / {row.mse_of_means:.0f}"}
        | {"regret": f"{regret.regret[row.regime]:.2f} ± {(regret.high - regret.regret)[row.regime]:.2f}"}
        for row in study.tables["convergence"].itertuples()
    ]


def most_at_peak(peak: waimai.Study, offpeak: waimai.Study) -> list[dict[str, str]]:
    def brought_out(study: waimai.Study) -> pd.DataFrame:
        working = study.tables["runs"].pivot(index="seed", columns="regime", values="working")
        return working.sub(working.pop("no-regulation"), axis=0)

    gaps = brought_out(peak) - brought_out(offpeak)
    half = half_interval(gaps)
    return [{"Regime": name, "Peak less off-peak": change("working", gaps[name].mean(), half[name])} for name in gaps]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    arguments, done = parser.parse_args(), {}
    for name in arguments.only:
        (scenario, policy, settings), began = STUDIES[name], time.perf_counter()
        done[name] = waimai.study(scenario, policy, out=arguments.out / name, settings=["seed=1000", *settings])
        print(f"{name}: {(time.perf_counter() - began) / 60:.1f} min", file=sys.stderr, flush=True)
    for table in (levels, claims):
        show([row for name, study in done.items() for row in table(name, study)])
    if "peak" in done and "offpeak" in done:
        show(most_at_peak(done["peak"], done["offpeak"]))


if __name__ == "__main__":
    main()
