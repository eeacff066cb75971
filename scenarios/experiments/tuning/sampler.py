"""Choosing the next trials with Optuna's tree-structured Parzen estimator (TPE).

A point has a coordinate from 0 to 1 for each tuned number. Ranges are wide and trials are few, so TPE does not search
those coordinates. It searches steps from the best point so far, from -1 to 1, on a scale that is fine near that point
and still reaches both ends of each range. Each trial takes only some of its steps: where a dozen numbers change at
once, one bad change hides all the good ones.
"""

import numpy as np
import optuna

from waimai.model.arrays import Floats

BATCH_SIZE = 4  # Trials that are chosen together. It is fixed, so that the answer does not depend on the workers.
STEP_POWER = 2  # A step of 1/2 goes a quarter of the way to the end of the range.
CHANGED_SHARE = 1 / 3  # Of the numbers, in one trial. At least two change.


def propose_points(points: Floats, rewards: Floats, seed: int) -> Floats:
    """The next `BATCH_SIZE` points to try, a row for each. They depend on nothing but the arguments.

    Args:
        points: A row for each finished trial.
        rewards: Each one's mean reward.
        seed: The tuning's seed.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    best = points[np.argmax(rewards)]
    names = [str(number) for number in range(len(best))]
    distributions: dict[str, optuna.distributions.BaseDistribution] = {
        name: optuna.distributions.FloatDistribution(-1, 1) for name in names
    }
    rng = np.random.default_rng([seed, len(points)])
    batch_seed = int(rng.integers(2**32))
    sampler = optuna.samplers.TPESampler(n_startup_trials=1, multivariate=True, constant_liar=True, seed=batch_seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for point, reward in zip(points, rewards.tolist(), strict=True):
        steps = dict(zip(names, _steps_to(point, best).tolist(), strict=True))
        study.add_trial(optuna.trial.create_trial(params=steps, distributions=distributions, value=reward))

    proposed = []
    for _ in range(BATCH_SIZE):
        steps = study.ask(distributions).params
        point = _point_after(np.array([steps[name] for name in names]), best)
        is_changed = rng.permutation(len(best)) < max(CHANGED_SHARE * len(best), 2)
        proposed.append(np.where(is_changed, point, best))
    return np.array(proposed)


def _point_after(steps: Floats, origin: Floats) -> Floats:
    room = np.where(steps > 0, 1 - origin, origin)
    return origin + np.sign(steps) * np.abs(steps) ** STEP_POWER * room


def _steps_to(point: Floats, origin: Floats) -> Floats:
    """The inverse of `_point_after`."""
    offset = point - origin
    room = np.where(offset > 0, 1 - origin, origin)
    share = np.abs(offset) / np.maximum(room, 1e-12)
    return np.sign(offset) * np.minimum(share, 1) ** (1 / STEP_POWER)
