"""Scoring a trained policy and its baseline on given worlds, in the unit of the training's own evaluations."""

from collections.abc import Sequence

from waimai.model.memory import rare_collection
from waimai.model.metrics.summary import compute_metrics
from waimai.model.metrics.tables import tabulate
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.scenario import LoadedScenario


def play_scores(loaded: LoadedScenario, figure: str, seeds: Sequence[int], pool: Pool) -> list[float]:
    """Run a scenario under its policy on each seed, and return one figure of each run's summary."""
    jobs = [(loaded, figure, seed) for seed in seeds]
    return TaskRunner(pool, [loaded]).all(_play_score, jobs)


def _play_score(loaded: LoadedScenario, figure: str, seed: int) -> float:
    with rare_collection():
        model = loaded.episode(seed, policy=loaded.factory.make())
        while model.running:
            model.step()
        return compute_metrics(model, tabulate(model))[figure]
