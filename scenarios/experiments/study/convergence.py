"""How the training of couriers' choices went, and whether the choices settled."""

from pathlib import Path
from typing import Any

import pandas as pd

from waimai.policies.rl.weights import read_tensors
from waimai.scenarios.config.schema import Scenario

SETTLED_BELOW = 0.02  # Choices have settled if no choice's share moves by this much from one window to the next.
SHARES = ["share", "withhold", "stay_home"]
ERRORS = ["mse", "mse_of_means", "mape"]
CURVE_COLUMNS = ["episode", *SHARES, "share_earnings", "withhold_earnings", "stay_home_earnings", *ERRORS]


def learning_curve(scenario: Scenario) -> pd.DataFrame:
    """A row for each episode in which the scenario's `choice.weights` were trained."""
    _, metadata = read_tensors(Path(str(scenario.choice.weights)))
    return pd.DataFrame(metadata["rows"], columns=CURVE_COLUMNS)


def convergence(curve: pd.DataFrame, window_episodes: int) -> dict[str, Any]:
    """The mean errors in a curve's last window, and how far a share `moved` from the window before, if there is one."""
    last = curve.iloc[-window_episodes:].astype(float)
    before = curve.iloc[-2 * window_episodes : -window_episodes].astype(float)
    moved = None
    if len(before) == window_episodes:
        moved = (last[SHARES].mean() - before[SHARES].mean()).abs().max()
    return {"episodes": len(curve), "moved": moved, **last[ERRORS].mean().to_dict()}
