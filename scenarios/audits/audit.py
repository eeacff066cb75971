"""The audit of one run."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from waimai.model.errors import WaimaiError
from waimai.model.storage import whole
from waimai.scenarios.audits.fairness import by_courier, gaps, gini, grouped
from waimai.scenarios.audits.inference import infer
from waimai.scenarios.results import FORMAT, Result, claim_folder, load_result, records, write_csv, write_json
from waimai.scenarios.runs import PolicyName, make_model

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
        with whole(claim_folder(out, overwrite=overwrite)) as draft:
            draft.mkdir()
            for name in TABLES:
                write_csv(draft / f"{name}.csv", getattr(self, name))
            write_json(draft / "audit.json", self.summary)


def audit(
    run: Result | str | Path, policy: PolicyName = None, *, out: str | Path | None = None, overwrite: bool = False
) -> Audit:
    """Audit a result, or a run's folder.

    The run is played again, to see what the platform saw. Give `policy` if its class cannot be found by name.
    """
    if out is not None:
        claim_folder(out, overwrite=overwrite)
    result = run if isinstance(run, Result) else load_result(run)
    inference = infer(model := make_model(result.scenario, policy))
    again, offers = model.log.offers(), result.offers
    if not (np.array_equal(again.courier, offers.courier) and np.allclose(again.price, offers.price, rtol=1e-4)):
        raise WaimaiError(
            "Played again, the run made other offers, so what its platform saw is unknown. Restore its plugins, "
            "weights and inputs, or run it anew; `waimai check` tells whether a policy repeats itself."
        )
    found = audit_played(result, inference)
    if out is not None:
        found.save(out, overwrite=overwrite)
    return found


def audit_played(result: Result, inference: pd.DataFrame) -> Audit:
    couriers = by_courier(result)
    earnings = couriers.earnings[couriers.hours > 0].to_numpy()
    return Audit(grouped(couriers, "decile"), grouped(couriers, "choice"), gaps(result), inference, gini(earnings))
