"""Short stretches of runs, for somebody to judge."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError
from waimai.model.streams import stream
from waimai.policies.rl.metadata import FIRST_SEED, read_weights
from waimai.policies.rl.weights import write_tensors
from waimai.policies.zones.settings import GOALS
from waimai.policies.zones.view import from_actions
from waimai.scenarios.envs.zone_episode import ZoneEpisode
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.loading.zone_task import ZoneTask, zone_task_of

STEPS = 3  # Of a clip.
FRAMES = 5  # Of a step.
MOST_DRAWN = 600  # Couriers, and open orders.


@dataclass(frozen=True, eq=False)
class Clips:
    """`goals` is [clip, step, goal]. `couriers` and `orders` are [clip, frame, one, x or y in km], padded with NaN."""

    goals: Floats
    couriers: Floats
    working: np.ndarray
    orders: Floats
    start_min: Floats
    usual_orders: float

    def __len__(self) -> int:
        return len(self.goals)

    def figures(self) -> pd.DataFrame:
        """In money and orders, as a person would read them."""
        totals = self.goals.sum(axis=1) * self.usual_orders * [1, -1, -1, 1, -1]
        table = pd.DataFrame(totals.round(2) + 0.0, columns=["profit", "late", "lost", "earnings", "inequality"])
        return table.assign(start_min=self.start_min).rename_axis("clip").reset_index()

    def save(self, path: Path) -> None:
        arrays = {name: torch.from_numpy(value) for name, value in vars(self).items() if name != "usual_orders"}
        write_tensors(path, arrays, {"goals": GOALS, "usual_orders": self.usual_orders})

    @staticmethod
    def load(path: Path) -> "Clips":
        arrays, metadata = read_weights(path, "np")
        return Clips(**arrays, usual_orders=metadata["usual_orders"])


class _Filmed(ZoneEpisode):
    def __init__(self, field: ZoneTask, seed: int) -> None:
        super().__init__(field, seed)
        self.frames: list[tuple[Floats, np.ndarray, Floats]] = []

    def play_round(self) -> None:
        model = self.model
        market, who = model.observe(), model.observed_couriers()
        couriers, orders = np.full((2, min(MOST_DRAWN, max(len(model.fleet), 100)), 2), np.nan, np.float16)
        working, drawn = np.zeros(len(couriers), bool), who < len(couriers)
        couriers[who[drawn]] = np.column_stack([market.couriers.x_km, market.couriers.y_km])[drawn]
        working[who[drawn]] = ~market.couriers.idle[drawn]
        waiting = np.column_stack([market.orders.pickup_x_km, market.orders.pickup_y_km])[: len(orders)]
        orders[: len(waiting)] = waiting
        self.frames.append((couriers, working, orders))
        model.step()


def film(loaded: LoadedScenario, runs: int, pool: Pool, progress: Progress | None) -> Clips:
    field, parts = zone_task_of(loaded), {}
    seeds = stream(loaded.scenario.seed, "clips").integers(FIRST_SEED, 2**62, runs).tolist()
    for number, clips in TaskRunner(pool, [loaded]).run(_film_day, [(loaded, seed) for seed in seeds]):
        parts[number] = clips
        if progress:
            progress(len(parts), runs, "runs to judge")
    if len(clips := [clip for number in sorted(parts) for clip in parts[number]]) < 2:
        raise WaimaiError(
            f"A clip is {STEPS} scored steps of control.every_min, and there are not two. Raise `minutes`."
        )
    goals, couriers, working, orders, start_min = map(np.stack, zip(*clips, strict=True))
    return Clips(goals.astype(np.float32), couriers, working, orders, start_min, field.board.usual_orders)


def _film_day(loaded: LoadedScenario, seed: int) -> list[tuple[Any, ...]]:
    """The levers wander, so that the goals do not all rise and fall together."""
    field, rng, scenario = zone_task_of(loaded), stream(seed, "wandering"), loaded.scenario
    board, day, steps = field.board, _Filmed(field, seed), []
    is_steered = loaded.is_steered and rng.random() < 0.5
    controller = getattr(loaded.factory.make(), "controller", None) if is_steered else None
    shape = len(board.zones), len(board.settings.levers)
    usual = rng.uniform(-1, 1, shape[1])
    while day.model.running:
        minute, usual = day.model.minute, 0.85 * usual + rng.normal(0, 0.3, shape[1])
        wandering = from_actions(usual + rng.normal(0, 0.4, shape), board.settings, None, day.view)
        day.frames.clear()
        goals = day.step(controller.steer(day.view) if controller else wandering)[0].sum(axis=0)
        # The last step holds all that is still on the road.
        if day.model.running and scenario.scored_span[0] <= minute < scenario.scored_span[1]:
            frames = [day.frames[at * len(day.frames) // FRAMES] for at in range(FRAMES)]
            steps.append((goals, frames, minute))
    clips = []
    for first in range(int(rng.integers(min(STEPS, len(steps) % STEPS + 1))), len(steps) - STEPS + 1, STEPS):
        goals, filmed, minutes = zip(*steps[first : first + STEPS], strict=True)
        pictures = zip(*(frame for frames in filmed for frame in frames), strict=True)
        clips.append((np.stack(goals), *map(np.stack, pictures), np.float32(minutes[0])))
    return clips
