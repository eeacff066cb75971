"""Confidence intervals of means over seeds, and of differences that are paired by seed."""

from typing import Any

import pandas as pd
from scipy.special import stdtrit


def t_quantile(count: Any) -> Any:
    """How many standard errors lie on each side of a 95% interval for the mean of `count` values, by Student's t."""
    return stdtrit(count - 1, 0.975)


def half_interval(values: Any) -> pd.Series:
    """Half the width of the 95% interval for the mean of each column of a DataFrame, or each group of a `groupby`."""
    return t_quantile(values.count()) * values.sem()


def paired_differences(runs: pd.DataFrame) -> pd.DataFrame:
    """Compare each arm with the first, seed by seed.

    Args:
        runs: A row for each run, with its `arm`, its `seed` and a column for each figure.

    Returns:
        A row for each `arm` and `figure`: its `mean`, and its mean `difference` from the first arm, with the 95%
        interval from `low` to `high`.
    """
    metrics_by_arm = {}
    for arm, rows in runs.groupby("arm", sort=False):
        metrics_by_arm[arm] = rows.drop(columns="arm").set_index("seed").astype(float)
    baseline = next(iter(metrics_by_arm.values()))

    parts = []
    for arm, metrics in metrics_by_arm.items():
        differences = metrics - baseline
        mean_difference = differences.mean()
        half_width = half_interval(differences)
        columns = {
            "arm": arm,
            "figure": metrics.columns,
            "mean": metrics.mean(),
            "difference": mean_difference,
            "low": mean_difference - half_width,
            "high": mean_difference + half_width,
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)
