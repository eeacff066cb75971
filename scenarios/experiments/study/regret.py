"""Regret: what couriers would gain by choosing otherwise. At an equilibrium it is 0."""

import numpy as np
import pandas as pd

from waimai.model.arrays import Floats, Ints
from waimai.model.core.fleet import Choice
from waimai.model.metrics.tables import CHOICE_NAMES
from waimai.model.streams import stream
from waimai.policies.couriers.choice.context import choice_context
from waimai.scenarios.experiments.intervals import half_interval
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.choices import episode_earnings

KEEP = "keep"  # The alternative of not switching, which gains nothing.
GROUP = ["decile", "chosen"]  # Couriers who are alike in these are taken to have the same best alternative.


def try_deviations(loaded: LoadedScenario, seed: int) -> pd.DataFrame:
    """Play a seed again for each alternative, with a few couriers switched to it and the rest keeping their choices.

    Returns:
        A row for each courier and alternative tried: their `decile`, what they had `chosen`, the alternative as
        `option`, and the `gain` in money. Every courier also has a row for `KEEP`. The journal stores these columns.
    """
    model = loaded.episode(seed)
    chosen = model.fleet.choice.copy()
    context = choice_context(model, loaded.scenario.choice)
    usual_earnings = episode_earnings(loaded, seed, chosen)
    most_deviators = max(round(loaded.scenario.study.deviators * len(chosen)), 1)

    parts = []
    for alternative in np.flatnonzero(context.allowed).tolist():
        deviators = np.flatnonzero(chosen != alternative)
        new_earnings = context.outside  # What staying home brings is known without playing.
        if alternative != Choice.STAY_HOME and len(deviators):
            rng = stream(seed, "deviators", alternative)
            deviators = rng.permutation(deviators)[:most_deviators]
            new_earnings = episode_earnings(loaded, seed, _switch(chosen, deviators, alternative, rng))
        gain = (new_earnings - usual_earnings)[deviators]
        parts.append(_gain_rows(context.decile[deviators], chosen[deviators], CHOICE_NAMES[alternative], gain))
    parts.append(_gain_rows(context.decile, chosen, KEEP, np.zeros(len(chosen))))
    return pd.concat(parts).assign(seed=seed)


def estimate_regret(deviations: pd.DataFrame) -> pd.DataFrame:
    """The mean gain from the best alternative in each decile and in the whole fleet (decile 0), with its 95% interval.

    The first half of the seeds picks each group's best alternative and the second half scores it, because the highest
    of several noisy means overstates its own gain. Noise can therefore make a regret negative.
    """
    seeds = np.sort(deviations.seed.unique())
    in_first_half = deviations.seed < seeds[len(seeds) // 2]
    best_alternatives = _best_alternatives(deviations[in_first_half])
    groups = _score_alternatives(deviations[~in_first_half], best_alternatives)

    with_whole_fleet = pd.concat([groups.assign(decile=0), groups])
    sums = with_whole_fleet.groupby(["decile", "seed"])[["total_gain", "couriers"]].sum()
    gain_by_seed = (sums.total_gain / sums.couriers).groupby("decile")
    mean = gain_by_seed.mean()
    half_width = half_interval(gain_by_seed)
    return pd.DataFrame({"regret": mean, "low": mean - half_width, "high": mean + half_width}).reset_index()


def _switch(chosen: Ints, deviators: Ints, alternative: int, rng: np.random.Generator) -> Ints:
    """Everybody's choices once the deviators have switched to a way of working.

    For each deviator who leaves home but one, another courier is sent there. Otherwise the deviators would crowd the
    market that they are to measure.
    """
    choice = chosen.copy()
    choice[deviators] = alternative
    leaving_home = (chosen[deviators] == Choice.STAY_HOME).sum()
    other_workers = np.setdiff1d(np.flatnonzero(chosen != Choice.STAY_HOME), deviators)
    sent_home = rng.permutation(other_workers)[: max(leaving_home - 1, 0)]
    choice[sent_home] = Choice.STAY_HOME
    return choice


def _gain_rows(decile: Ints, chosen: Ints, alternative: str, gain: Floats) -> pd.DataFrame:
    return pd.DataFrame({"decile": decile + 1, "chosen": CHOICE_NAMES[chosen], "option": alternative, "gain": gain})


def _best_alternatives(deviations: pd.DataFrame) -> pd.DataFrame:
    """A row for each group, with the `option` of the highest mean gain."""
    means = deviations.groupby([*GROUP, "option"]).gain.mean().reset_index()
    return means.loc[means.groupby(GROUP).gain.idxmax(), [*GROUP, "option"]]


def _score_alternatives(deviations: pd.DataFrame, best_alternatives: pd.DataFrame) -> pd.DataFrame:
    """A row for each group and seed, with its number of `couriers` and their `total_gain` from its alternative."""
    everyone = deviations[deviations.option == KEEP]
    sizes = everyone.groupby([*GROUP, "seed"]).size().rename("couriers").reset_index()
    gains = deviations.merge(best_alternatives).groupby([*GROUP, "seed"]).gain.mean().reset_index()
    groups = sizes.merge(gains, how="left")
    # A seed in which no courier of a group happened to switch takes the group's mean over the other seeds.
    mean_over_seeds = groups.groupby(GROUP).gain.transform("mean")
    gain = groups.gain.fillna(mean_over_seeds).fillna(0)
    return groups.assign(total_gain=groups.couriers * gain)
