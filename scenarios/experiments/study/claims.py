"""Testing what Zhao and Li report of privacy regulation against a study's measured differences."""

import numpy as np
import pandas as pd

BASELINE = "no-regulation"
REGULATED = ("consent", "ban")
CANNOT_TELL = "cannot tell"
ENOUGH_TRAINING_SEEDS = 3  # Two seeds may agree by chance, and one gives no interval at all.
# Each claim, the figure that it is about, and the sign of the change that it predicts.
CLAIMS = (
    ("More couriers work", "working", 1),
    ("More orders are served", "delivered", 1),
    ("Profit rises", "reward", 1),
    ("Delivery is quicker", "delivery_min", -1),
    ("Fewer orders are late", "late_share", -1),
)


def judge_claims(differences: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim and regulated regime, with its `verdict`. There are none unless `BASELINE` comes first.

    `differences` has a row for each `regime` and `figure`, with its `difference` from the first regime and the
    interval from `low` to `high`.
    """
    has_baseline = differences.regime.iloc[0] == BASELINE
    regulated = differences[has_baseline & (differences.regime != BASELINE)]
    rows = pd.DataFrame(CLAIMS, columns=["claim", "figure", "sign"]).merge(regulated)
    # The interval's ends, turned so that the claim predicts a change above 0.
    least, most = np.sort([rows.low * rows.sign, rows.high * rows.sign], axis=0)
    verdict = np.select([least > 0, most <= 0], ["holds", "fails"], CANNOT_TELL)
    return rows.assign(verdict=verdict)[["claim", "regime", "figure", "difference", "low", "high", "verdict"]]


def judge_over_training_seeds(differences: pd.DataFrame, trainings: pd.DataFrame) -> pd.DataFrame:
    """As `judge_claims`, for intervals over training seeds. Every claim has a row for both regulated regimes.

    `trainings` has the differences of each `training_seed`. The result's `agreeing` counts those that have the sign
    which the claim predicts, and `reason` is as in `with_untested_claims`, or says that the seeds are too few.
    """
    predictions = pd.DataFrame(CLAIMS, columns=["claim", "figure", "sign"]).merge(trainings)
    predictions["agreeing"] = predictions.difference * predictions.sign > 0
    agreeing = predictions.groupby(["claim", "regime"], as_index=False).agreeing.sum()
    claims = judge_claims(differences).merge(agreeing)
    if trainings.training_seed.nunique() < ENOUGH_TRAINING_SEEDS:
        claims = claims.assign(verdict=CANNOT_TELL, reason=f"needs {ENOUGH_TRAINING_SEEDS} training seeds")
    return with_untested_claims(claims, list(differences.regime.unique()))


def with_untested_claims(claims: pd.DataFrame, regimes: list[str]) -> pd.DataFrame:
    """Add the rows that a study of these `regimes` cannot judge, each with the `reason`: the regime that it needs."""
    rows = []
    for claim, figure, _ in CLAIMS:
        for regime in REGULATED:
            rows.append({"claim": claim, "regime": regime, "figure": figure})
    complete = pd.DataFrame(rows).merge(claims, how="left")

    reasons = complete.regime.map({regime: _missing_regimes(regime, regimes) for regime in REGULATED})
    is_untested = complete.verdict.isna()
    return complete.assign(
        verdict=complete.verdict.mask(is_untested, CANNOT_TELL),
        reason=reasons.where(is_untested, complete.get("reason", "")),
    )


def _missing_regimes(regime: str, regimes: list[str]) -> str:
    """What a study of `regimes` lacks to judge the claims about `regime`."""
    missing = [needed for needed in (BASELINE, regime) if needed not in regimes]
    if missing:
        return f"needs {' and '.join(missing)}"
    return f"needs {BASELINE} as the first regime"
