"""Is it an equilibrium? What couriers would gain by choosing otherwise, found by playing the market again."""

import numpy as np
import pandas as pd

from waimai.model.core.fleet import Choice
from waimai.model.metrics.tables import CHOICE_NAMES
from waimai.model.streams import stream
from waimai.policies.couriers.workforce import workforce_of
from waimai.scenarios.experiments.compare import half_interval
from waimai.scenarios.experiments.study.stages import earnings
from waimai.scenarios.loading.scenario import LoadedScenario


def deviations(loaded: LoadedScenario, seed: int) -> pd.DataFrame:
    """A row for each courier and other option tried: a few couriers switch at once, and the rest keep their choices."""
    settings = loaded.scenario.choice
    chosen = (model := loaded.episode(seed)).fleet.choice.copy()
    workforce = workforce_of(model, settings)

    usual, parts = earnings(loaded, seed, chosen), []
    for option in np.flatnonzero(workforce.allowed).tolist():
        who = np.flatnonzero(chosen != option)
        other = workforce.outside
        if option != Choice.STAY_HOME and len(who):
            rng = stream(seed, "deviators", option)
            who = rng.permutation(who)[: max(round(loaded.scenario.study.deviators * len(chosen)), 1)]
            choice = chosen.copy()
            choice[who] = option
            # As many workers go home as come out, or the deviators would crowd the market that they are to measure.
            workers = np.setdiff1d(np.flatnonzero(chosen != Choice.STAY_HOME), who)
            choice[rng.permutation(workers)[: max((chosen[who] == Choice.STAY_HOME).sum() - 1, 0)]] = Choice.STAY_HOME
            other = earnings(loaded, seed, choice)
        parts.append(_rows(workforce.decile[who], chosen[who], CHOICE_NAMES[option], (other - usual)[who]))
    parts.append(_rows(workforce.decile, chosen, "keep", np.zeros(len(chosen))))
    return pd.concat(parts).assign(seed=seed)


def _rows(decile: np.ndarray, chosen: np.ndarray, option: str, gain: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"decile": decile + 1, "chosen": CHOICE_NAMES[chosen], "option": option, "gain": gain})


def regret(tried: pd.DataFrame) -> pd.DataFrame:
    """The mean gain in each decile, and in all (decile 0), with its 95% interval.

    For each decile and choice, the first half of the seeds picks the best option and the second half scores it, since
    the best of noisy means flatters itself. Luck can therefore make a regret negative.
    """
    cell, seeds = ["decile", "chosen"], np.sort(tried.seed.unique())
    picking = tried.seed < seeds[len(seeds) // 2]
    means = tried[picking].groupby([*cell, "option"]).gain.mean().reset_index()
    best = means.loc[means.groupby(cell).gain.idxmax(), [*cell, "option"]]
    scoring = tried[~picking]
    sizes = scoring[scoring.option == "keep"].groupby([*cell, "seed"]).size().rename("couriers").reset_index()
    gains = scoring.merge(best).groupby([*cell, "seed"]).gain.mean().reset_index()
    cells = sizes.merge(gains, how="left")
    # A seed in which no courier of a cell happened to switch takes the cell's mean over the others.
    cells["total"] = cells.couriers * cells.gain.fillna(cells.groupby(cell).gain.transform("mean")).fillna(0)
    sums = pd.concat([cells.assign(decile=0), cells]).groupby(["decile", "seed"])[["total", "couriers"]].sum()
    by_seed = (sums.total / sums.couriers).groupby("decile")
    mean, half = by_seed.mean(), half_interval(by_seed)
    return pd.DataFrame({"regret": mean, "low": mean - half, "high": mean + half}).reset_index()
