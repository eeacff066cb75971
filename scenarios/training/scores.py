"""Scoring a trained policy or its baseline on given worlds, in the unit of the training's own evaluations."""

from collections.abc import Callable, Sequence

from waimai.model.core.model import Model
from waimai.model.memory import rare_collection
from waimai.model.quests.followers import Followers
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.scenario import LoadedScenario


def _reward(model: Model) -> float:
    return model.ledger.reward()


def _completed(model: Model) -> float:
    followers = model.hook(Followers)
    assert followers is not None
    winners = followers.progress.won[followers.working]
    return float(winners.sum() / max(len(winners), 1))


SCORES: dict[str, Callable[[Model], float]] = {"reward": _reward, "completed": _completed}
"""The figures of a run's summary that can be a score. They are read from the model, which spares making its tables."""


def play_scores(loaded: LoadedScenario, figure: str, seeds: Sequence[int], pool: Pool) -> list[float]:
    """Run a scenario under its policy on each seed, and return that `figure` of `SCORES` for each run."""
    jobs = [(loaded, figure, seed) for seed in seeds]
    return TaskRunner(pool, [loaded]).all(_play_score, jobs)


def _play_score(loaded: LoadedScenario, figure: str, seed: int) -> float:
    with rare_collection():
        model = loaded.episode(seed, policy=loaded.factory.make())
        while model.running:
            model.step()
    return SCORES[figure](model)
