"""Testing what Zhao and Li report of privacy regulation against a study's measured differences."""

import numpy as np
import pandas as pd

BASELINE = "no-regulation"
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
    verdict = np.select([least > 0, most <= 0], ["holds", "fails"], "cannot tell")
    return rows.assign(verdict=verdict)[["claim", "regime", "figure", "difference", "low", "high", "verdict"]]
