"""Confidence intervals of means over seeds."""

from typing import Any

import pandas as pd
from scipy.special import stdtrit


def t_quantile(count: Any) -> Any:
    """How many standard errors lie on each side of a 95% interval for the mean of `count` values, by Student's t."""
    return stdtrit(count - 1, 0.975)


def half_interval(values: Any) -> pd.Series:
    """Half the width of the 95% interval for the mean of each column of a DataFrame, or each group of a `groupby`."""
    return t_quantile(values.count()) * values.sem()
