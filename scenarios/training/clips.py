"""Clips: short stretches of runs, which a person compares two at a time."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from waimai.model.arrays import Bools, Floats
from waimai.model.core.model import Model
from waimai.model.errors import WaimaiError
from waimai.model.streams import stream
from waimai.policies.rl.metadata import read_weights
from waimai.policies.rl.seeds import draw_seeds
from waimai.policies.rl.weights import write_tensors
from waimai.policies.zones.actions import levers_from_actions
from waimai.policies.zones.context import ControlContext
from waimai.policies.zones.settings import GOALS
from waimai.policies.zones.steering import ControlledPolicy
from waimai.policies.zones.view import Levers, ZoneView
from waimai.scenarios.envs.zone_episode import ZoneEpisode
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.scenario import LoadedScenario

STEPS_PER_CLIP = 3
FRAMES_PER_STEP = 5
# A frame has a marker for each courier, and as many for open orders, within these bounds.
MIN_MARKERS = 100
MAX_MARKERS = 600

# Each goal's column in a table for people, and its sign there: they count late orders, and not minus those.
TABLE_COLUMNS = {
    "profit": ("profit", 1),
    "lateness": ("late", -1),
    "lost": ("lost", -1),
    "earnings": ("earnings", 1),
    "equality": ("inequality", -1),
}


@dataclass(frozen=True, eq=False)
class Clips:
    """The clips of a preference folder. The arrays' names are those in its file.

    Attributes:
        goals: [clip, step, goal], for the whole market, divided by `usual_orders`.
        couriers: [clip, frame, courier, x or y], in km from the map's centre. It is NaN for one who is off shift.
        working: [clip, frame, courier]: whether the courier has work.
        orders: [clip, frame, order, x or y]: the open orders' restaurants, in km, padded with NaN.
        start_min: When each clip starts, on the run's clock.
        usual_orders: The mean number of orders in a step.
    """

    goals: Floats
    couriers: Floats
    working: Bools
    orders: Floats
    start_min: Floats
    usual_orders: float

    def __len__(self) -> int:
        return len(self.goals)

    def table(self) -> pd.DataFrame:
        """A row for each clip, with its totals in money and orders."""
        totals = self.goals.sum(axis=1) * self.usual_orders
        table = pd.DataFrame({"clip": range(len(self))})
        for goal, total in zip(GOALS, totals.T.astype(float), strict=True):
            column, sign = TABLE_COLUMNS[goal]
            table[column] = (sign * total).round(2) + 0.0  # Adding 0 turns -0.0 into 0.0.
        table["start_min"] = self.start_min
        return table

    def save(self, path: Path) -> None:
        """Write the clips as a safetensors file."""
        tensors = {name: torch.from_numpy(array) for name, array in vars(self).items() if name != "usual_orders"}
        write_tensors(path, tensors, {"goals": GOALS, "usual_orders": self.usual_orders})

    @classmethod
    def load(cls, path: Path) -> "Clips":
        """Read what `save` wrote."""
        arrays, metadata = read_weights(path, "np")
        return cls(**arrays, usual_orders=metadata["usual_orders"])


def record_clips(loaded: LoadedScenario, runs: int, pool: Pool, progress: Progress | None) -> Clips:
    """Play `runs` runs of a scenario, and cut their scored steps into clips."""
    usual_orders = loaded.zone_task.context.usual_orders
    seeds = draw_seeds(stream(loaded.scenario.seed, "clips"), runs)
    clips_by_run = {}
    for run, run_clips in TaskRunner(pool, [loaded]).run(_record_run, [(loaded, seed) for seed in seeds]):
        clips_by_run[run] = run_clips
        if progress:
            progress(len(clips_by_run), runs, "runs to judge")

    clips: list[_Clip] = []
    for run in range(runs):
        clips += clips_by_run[run]
    if len(clips) < 2:
        raise WaimaiError(
            f"A clip is {STEPS_PER_CLIP} scored steps of control.every_min, and there are not two. Raise `minutes`."
        )
    return Clips(
        goals=np.stack([clip.goals for clip in clips]).astype(np.float32),
        couriers=np.stack([clip.couriers for clip in clips]),
        working=np.stack([clip.working for clip in clips]),
        orders=np.stack([clip.orders for clip in clips]),
        start_min=np.array([clip.start_min for clip in clips], np.float32),
        usual_orders=usual_orders,
    )


class _Frame(NamedTuple):
    """The market in one round. The arrays are as in `Clips`."""

    couriers: Floats
    working: Bools
    orders: Floats


class _RecordedStep(NamedTuple):
    start_min: float
    goals: Floats
    frames: list[_Frame]


class _Clip(NamedTuple):
    """One row of `Clips`."""

    goals: Floats
    couriers: Floats
    working: Bools
    orders: Floats
    start_min: float


class _RecordingEpisode(ZoneEpisode):
    """An episode that takes a frame before each round."""

    def __init__(self, loaded: LoadedScenario, seed: int) -> None:
        super().__init__(loaded, seed)
        self._frames: list[_Frame] = []

    def record_step(self, levers: Levers) -> _RecordedStep:
        """Play a step, and keep evenly spaced frames of it."""
        start_min = self.model.minute
        self._frames = []
        market_goals = self.step(levers).goals.sum(axis=0)
        frames = [self._frames[number * len(self._frames) // FRAMES_PER_STEP] for number in range(FRAMES_PER_STEP)]
        return _RecordedStep(start_min, market_goals, frames)

    def _play_round(self) -> None:
        self._frames.append(_take_frame(self.model))
        super()._play_round()


class _RandomController:
    """Moves the levers at random, so that the clips' goals do not all rise and fall together.

    Each lever has a level for the whole market, which drifts from step to step, and each zone deviates from it.
    """

    PERSISTENCE = 0.85
    DRIFT_STD = 0.3
    ZONE_STD = 0.4

    def __init__(self, context: ControlContext, rng: np.random.Generator) -> None:
        self._settings = context.settings
        self._rng = rng
        self._shape = (len(context.zones), len(context.settings.levers))
        self._level = rng.uniform(-1, 1, len(context.settings.levers))

    def steer(self, view: ZoneView) -> Levers:
        self._level = self.PERSISTENCE * self._level + self._rng.normal(0, self.DRIFT_STD, len(self._level))
        actions = self._level + self._rng.normal(0, self.ZONE_STD, self._shape)
        return levers_from_actions(actions, self._settings, None, view)


def _record_run(loaded: LoadedScenario, seed: int) -> list[_Clip]:
    """The clips of one run. If the scenario's policy is a controller, it sets the levers in about half of the runs."""
    rng = stream(seed, "wandering")
    episode = _RecordingEpisode(loaded, seed)
    policy = loaded.factory.make()
    controller = None
    if isinstance(policy, ControlledPolicy) and rng.random() < 0.5:
        controller = policy.controller
    random_controller = _RandomController(loaded.zone_task.context, rng)

    scored_from_min, scored_until_min = loaded.scenario.scored_span
    steps = []
    while not episode.done:
        random_levers = random_controller.steer(episode.view)  # Drawn in any case, so that `rng` goes on alike.
        step = episode.record_step(controller.steer(episode.view) if controller else random_levers)
        # The last step is left out, as it lasts until all is delivered.
        if not episode.done and scored_from_min <= step.start_min < scored_until_min:
            steps.append(step)
    return _cut_into_clips(steps, rng)


def _cut_into_clips(steps: list[_RecordedStep], rng: np.random.Generator) -> list[_Clip]:
    """As many clips as fit, one after another. The steps that are left over are split at random between the ends."""
    clip_count, spare_steps = divmod(len(steps), STEPS_PER_CLIP)
    offset = int(rng.integers(spare_steps + 1))
    starts = range(offset, offset + clip_count * STEPS_PER_CLIP, STEPS_PER_CLIP)
    return [_join_steps(steps[start : start + STEPS_PER_CLIP]) for start in starts]


def _join_steps(steps: list[_RecordedStep]) -> _Clip:
    frames: list[_Frame] = []
    for step in steps:
        frames += step.frames
    return _Clip(
        goals=np.stack([step.goals for step in steps]),
        couriers=np.stack([frame.couriers for frame in frames]),
        working=np.stack([frame.working for frame in frames]),
        orders=np.stack([frame.orders for frame in frames]),
        start_min=steps[0].start_min,
    )


def _take_frame(model: Model) -> _Frame:
    """Couriers are placed by their row in the fleet, so that the page can move each marker from frame to frame."""
    market = model.observe()
    markers = min(max(len(model.fleet), MIN_MARKERS), MAX_MARKERS)
    frame = _Frame(
        couriers=np.full((markers, 2), np.nan, np.float16),
        working=np.zeros(markers, bool),
        orders=np.full((markers, 2), np.nan, np.float16),
    )
    fleet_row = model.observed_couriers()
    is_drawn = fleet_row < markers
    courier_xy_km = np.column_stack([market.couriers.x_km, market.couriers.y_km])
    frame.couriers[fleet_row[is_drawn]] = courier_xy_km[is_drawn]
    frame.working[fleet_row[is_drawn]] = ~market.couriers.idle[is_drawn]
    order_xy_km = np.column_stack([market.orders.pickup_x_km, market.orders.pickup_y_km])[:markers]
    frame.orders[: len(order_xy_km)] = order_xy_km
    return frame
