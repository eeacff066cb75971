"""The study's tables: the regimes on paired seeds, their audits and regret, and how the training went."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from waimai.model.storage import atomic_write
from waimai.policies.rl.weights import read_tensors
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.experiments.audit.audit import TABLES as AUDIT_TABLES
from waimai.scenarios.experiments.audit.audit import play_audited
from waimai.scenarios.experiments.compare import half_interval, headline, paired_differences
from waimai.scenarios.experiments.study.regret import deviations, regret
from waimai.scenarios.experiments.study.stages import stage_folder
from waimai.scenarios.loading.scenario import LoadedScenario

WINDOW = 50  # Episodes in each of the two means whose difference tells convergence.
SETTLED = 0.02
TABLES = ("runs", "regimes", "claims", *AUDIT_TABLES, "regret", "curves", "convergence")
SHARES = ["share", "withhold", "stay_home"]
CURVES = ["episode", *SHARES, *(f"{name}_earnings" for name in SHARES), "mse", "mse_of_means", "mape"]
# What Zhao and Li report of regulation: each figure, and the sign of its change.
CLAIMS = {
    "More couriers work": ("working", 1),
    "More orders are served": ("delivered", 1),
    "Profit rises": ("reward", 1),
    "Delivery is quicker": ("delivery_min", -1),
    "Fewer orders are late": ("late_share", -1),
}


def measure(
    stages: dict[str, LoadedScenario], root: Path, pool: Pool, progress: Progress | None
) -> dict[str, pd.DataFrame]:
    """`stages` has one for each regime, with all that was learned in place. Seeds done are kept under `root`."""
    first = next(iter(stages.values())).scenario
    seeds = range(first.seed, first.seed + first.study.seeds + 2 * first.study.regret_seeds)
    folders = {loaded: stage_folder(root, "seeds", loaded, "train") for loaded in stages.values()}
    jobs = [(loaded, seed) for loaded in folders for seed in seeds]
    paths = [_kept_as(loaded, seed, folders[loaded]) for loaded, seed in jobs]
    answers = {number: tables for number, path in enumerate(paths) if (tables := _read_seed(path))}
    missing = [number for number in range(len(jobs)) if number not in answers]
    for at, plain in TaskRunner(pool, folders).run(_one_seed, [jobs[number] for number in missing]):
        with atomic_write(paths[missing[at]]) as draft:
            draft.write_text(json.dumps(plain), "utf-8")
        answers[missing[at]] = {name: pd.DataFrame(**table) for name, table in plain.items()}
        if progress:
            progress(len(answers), len(jobs), "seeds compared")

    def gathered(name: str) -> pd.DataFrame:
        parts = [
            answers[number][name].assign(regime=loaded.scenario.privacy.regime, seed=seed)
            for number, (loaded, seed) in enumerate(jobs)
            if name in answers[number]
        ]
        table = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
        return table[["regime", *table.columns.drop("regime")]]

    runs = gathered("runs")
    regimes = paired_differences(runs.rename(columns={"regime": "arm"})).rename(columns={"arm": "regime"})
    tables = {"runs": runs, "regimes": regimes, "claims": claims(regimes)}
    for name in AUDIT_TABLES:
        tables[name] = _over_seeds(gathered(name))
    regrets = {regime: regret(tried) for regime, tried in gathered("deviations").groupby("regime", sort=False)}
    curves = {regime: pd.DataFrame(_learned(loaded.scenario), columns=CURVES) for regime, loaded in stages.items()}
    for name, parts in (("regret", regrets), ("curves", curves)):
        tables[name] = pd.concat(parts, names=["regime", None]).reset_index(level=0).reset_index(drop=True)
    tables["convergence"] = pd.DataFrame([{"regime": regime} | _convergence(curve) for regime, curve in curves.items()])
    return tables


def claims(regimes: pd.DataFrame) -> pd.DataFrame:
    """The paper's claims against the measured differences. There are none unless `no-regulation` is the baseline."""
    made = pd.DataFrame([(text, *claim) for text, claim in CLAIMS.items()], columns=["claim", "figure", "sign"])
    rows = made.merge(regimes[(regimes.regime != "no-regulation") & (regimes.regime.iloc[0] == "no-regulation")])
    least, most = np.sort([rows.low * rows.sign, rows.high * rows.sign], axis=0)
    verdict = np.select([least > 0, most <= 0], ["holds", "fails"], "cannot tell")
    return rows.assign(verdict=verdict)[["claim", "regime", "figure", "difference", "low", "high", "verdict"]]


def _kept_as(loaded: LoadedScenario, seed: int, folder: Path) -> Path:
    study, number = loaded.scenario.study, seed - loaded.scenario.seed
    kind = study.deviators if number >= study.seeds else "inferred" if number < study.inference_seeds else "played"
    return folder / f"{seed}-{kind}.json"


def _read_seed(path: Path) -> dict[str, pd.DataFrame] | None:
    with suppress(OSError, ValueError, TypeError):
        return {name: pd.DataFrame(**table) for name, table in json.loads(path.read_text("utf-8")).items()}
    return None


def _one_seed(loaded: LoadedScenario, seed: int) -> dict[str, Any]:
    """The first seeds are compared, and the rest test for regret."""
    study, number = loaded.scenario.study, seed - loaded.scenario.seed
    if number < study.seeds:
        tables = _compared(loaded, seed, number < study.inference_seeds)
    else:
        tables = {"deviations": deviations(loaded, seed)}
    return {name: table.to_dict("split", index=False) for name, table in tables.items()}


def _compared(loaded: LoadedScenario, seed: int, infer: bool) -> dict[str, pd.DataFrame]:
    result, found = play_audited(loaded, seed, infer=infer)
    row, choice = headline(result.summary), result.couriers.choice
    working = int((choice != "stay_home").sum())
    row |= {
        "working": working,
        "share_share": (choice == "share").mean(),
        "late_share": row["late"] / row["delivered"] if row["delivered"] else None,
        "gini": found.gini,
        "earnings": row["pay"] / working if working else None,
    }
    return {"runs": pd.DataFrame([row]).astype(float), **{name: getattr(found, name) for name in AUDIT_TABLES}}


def _over_seeds(table: pd.DataFrame) -> pd.DataFrame:
    """The mean of an audit's table. A gap's interval is now that of its mean over the seeds."""
    keys = [key for key in ("regime", "decile", "start", "choice", "method", "of", "between") if key in table]
    groups = table.drop(columns="seed").groupby(keys, sort=False)
    means = groups.mean()
    if "gap" in table:
        half = half_interval(groups.gap)
        means = means.assign(low=means.gap - half, high=means.gap + half)
    return means.reset_index()


def _learned(scenario: Scenario) -> list[dict[str, float]]:
    return read_tensors(Path(str(scenario.choice.weights)))[1]["rows"]


def _convergence(curve: pd.DataFrame) -> dict[str, Any]:
    last, before = curve.iloc[-WINDOW:].astype(float), curve.iloc[-2 * WINDOW : -WINDOW].astype(float)
    moved = (last[SHARES].mean() - before[SHARES].mean()).abs().max() if len(before) == WINDOW else None
    return {"episodes": len(curve), "moved": moved, **last[["mse", "mse_of_means", "mape"]].mean().to_dict()}
