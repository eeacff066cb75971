"""The audit of one run."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from waimai.model.arrays import Ints
from waimai.model.errors import WaimaiError
from waimai.model.metrics.inequality import gini
from waimai.model.metrics.tables import CHOICE_NAMES
from waimai.model.storage import atomic_write
from waimai.scenarios.experiments.audit.fairness import by_courier, gaps, grouped
from waimai.scenarios.experiments.audit.inference import COLUMNS, Inference
from waimai.scenarios.experiments.run import play
from waimai.scenarios.loading.scenario import LoadedScenario, PolicyName, prepare_scenario
from waimai.scenarios.results.result import FORMAT, Result, claim_folder, load_result, records, write_csv, write_json

TABLES = ("deciles", "choices", "gaps", "inference")


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """Four DataFrames, which docs/audit.md describes, and the Gini of working couriers' earnings."""

    deciles: pd.DataFrame
    choices: pd.DataFrame
    gaps: pd.DataFrame
    inference: pd.DataFrame
    gini: float | None

    @property
    def summary(self) -> dict[str, Any]:
        """What audit.json holds."""
        tables = {name: records(getattr(self, name)) for name in TABLES}
        return {"format": FORMAT, "version": version("waimai"), "gini": self.gini, **tables}

    def __repr__(self) -> str:
        return repr(self.gaps)

    def save(self, out: str | Path, *, overwrite: bool = False) -> None:
        """Write the audit's folder, whole or not at all."""
        with atomic_write(claim_folder(out, overwrite=overwrite)) as draft:
            draft.mkdir()
            for name in TABLES:
                write_csv(draft / f"{name}.csv", getattr(self, name))
            write_json(draft / "audit.json", self.summary)


def audit(
    run: Result | str | Path, policy: PolicyName = None, *, out: str | Path | None = None, overwrite: bool = False
) -> Audit:
    """Audit a result, or a run's folder.

    The run is played again, to see what the platform saw, and once more from a cold start. Give `policy` if
    its class cannot be found by name.
    """
    if out is not None:
        claim_folder(out, overwrite=overwrite)
    result = run if isinstance(run, Result) else load_result(run)
    again, found = play_audited(prepare_scenario(result.scenario, policy), result.scenario.seed)
    was, now = result.offers, again.offers
    if not (np.array_equal(was.courier, now.courier) and np.allclose(was.price, now.price, rtol=1e-4)):
        raise WaimaiError(
            "Played again, the run made other offers, so what its platform saw is unknown. Restore its plugins, "
            "weights and inputs, or run it anew; `waimai check` tells whether a policy repeats itself."
        )
    if out is not None:
        found.save(out, overwrite=overwrite)
    return found


def play_audited(loaded: LoadedScenario, seed: int, *, infer: bool = True) -> tuple[Result, Audit]:
    """Inference is the slow part: it follows couriers, and plays the same choices again from a cold start."""
    if infer:
        result, inference = _play_watched(loaded, seed)
        if not loaded.scenario.privacy.cold_start:
            choice = result.couriers.choice.map(CHOICE_NAMES.tolist().index).to_numpy(int)
            parts = [inference, _play_watched(loaded.varied("privacy", cold_start=True), seed, choice)[1]]
            inference = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    else:
        result, inference = play(loaded, seed), pd.DataFrame(columns=COLUMNS)
    couriers = by_courier(result)
    earnings = couriers.earnings[couriers.hours > 0].to_numpy()
    tables = grouped(couriers, "decile"), grouped(couriers, "choice"), gaps(result), inference
    return result, Audit(*tables, gini(earnings))


def _play_watched(loaded: LoadedScenario, seed: int, choice: Ints | None = None) -> tuple[Result, pd.DataFrame]:
    inference = Inference(loaded.scenario.couriers.count)
    result = play(loaded, seed, watch=inference.watch, choice=choice)
    return result, inference.marks(result)
