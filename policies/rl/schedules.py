"""How learning rates and exploration change through a training. A schedule returns a factor on the starting rate."""

import math


def cosine_schedule(done: float, total: float, warmup_share: float = 0.0) -> float:
    """Rise linearly to 1 over the first `warmup_share` of `total` episodes, and then fall to 0 along a cosine."""
    warmup = warmup_share * total
    if done < warmup:
        return min((done + 1) / warmup, 1.0)
    return (1 + math.cos(math.pi * (done - warmup) / max(total - warmup, 1e-9))) / 2


def exponential_schedule(done: int, decay: float, every: int = 1) -> float:
    """Start at 1, and multiply by `decay` after each `every` episodes."""
    return decay ** (done // every)


def linear_schedule(progress: float, final: float) -> float:
    """Go from 1 to `final` in a straight line, as `progress` goes from 0 to 1."""
    return 1 - (1 - final) * progress


def exploration_rate(progress: float, exploration_fraction: float, final_epsilon: float) -> float:
    """Return the probability ε of a random action, at a `progress` from 0 to 1.

    It falls from 1 along the line that reaches 0 at `exploration_fraction`, and stops at `final_epsilon`.
    """
    return max(1 - progress / exploration_fraction, final_epsilon)
