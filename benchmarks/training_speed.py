"""Time a training: its episodes a minute, and the share of the time that goes to the device.

It prints a row for each number of workers and each number of episodes side by side. The first batch of each row, which
starts the workers, is not timed, and there are no evaluations or checkpoints. With `train.overlap`, the updates' share
is only the time for which no episode is played.

With `--release`, it first times that release's training of `attention` on `study-peak` in the same way: with a
worker for each core and, as in its own benchmark, one thread for updates. Each row then says how many times as fast
it is.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import torch
from timing import cpu_seconds

import waimai
from waimai.policies.rl.devices import find_device
from waimai.policies.rl.trainer import BaseTrainer
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.train import make_factory


class EnoughBatches(Exception):
    """Ends a training before its last evaluation."""


class Timing(NamedTuple):
    """An episode's wall-clock seconds, those of them in the actor and in waiting for updates, and its CPU seconds."""

    seconds: float
    actor_seconds: float
    update_seconds: float
    cpu_seconds: float


def time_training(arguments: argparse.Namespace, device: torch.device, workers: int, together: int) -> Timing:
    """Return what an episode takes, over `arguments.batches` batches of `together` episodes."""
    episodes = (arguments.batches + 2) * together  # The last batch, which a checkpoint would follow, is never played.
    own_keys = {"together": together, "episodes": episodes, "evaluate_every": episodes}
    settings = [*arguments.set, *(f"train.{key}={value}" for key, value in own_keys.items())]
    scenario = waimai.load_scenario(arguments.scenario, settings, policy=arguments.policy)
    loaded = LoadedScenario(scenario, with_policy=False)
    factory = make_factory(loaded.entry, loaded)
    factory.prepare(None)
    with Pool(workers) as pool, tempfile.TemporaryDirectory() as folder:
        trainer = factory.make_trainer(None, Path(folder), device, pool)
        player = getattr(factory, "player", None)
        if player is None:
            sys.exit(f"{arguments.policy} does not play its episodes through one actor. Try --policy value.")
        readings = []

        def read_clocks(trainer: BaseTrainer) -> None:
            torch.zeros(1, device=device).item()  # Waits until the device has finished the updates.
            now = perf_counter()
            readings.append(np.array([now, player.actor_seconds, now - player.seconds, cpu_seconds()]))
            if len(readings) > 1 + arguments.batches:
                raise EnoughBatches

        trainer.rows.append({"episode": 0, "seconds": 0.0, "evaluation": 0.0})  # In place of the first evaluation.
        with suppress(EnoughBatches):
            trainer.run(read_clocks)
    return Timing(*(readings[-1] - readings[1]) / (arguments.batches * together))


def time_release(python: str, batches: int) -> dict[str, float]:
    """Return the `seconds` and `cpu_seconds` of a training episode of a release's `attention`, with its defaults."""
    command = [python, str(Path(__file__).with_name("attention_speed.py")), "--batches", str(batches)]
    try:
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Cannot train the release with {python}. {error}")


def count(text: str) -> int:
    """An argument that is a whole number of 1 or more."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give 1 or more")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario")
    parser.add_argument("--policy", default="value", help="What is trained.")
    parser.add_argument("--device", default="auto", help="As for `waimai train`.")
    parser.add_argument("--workers", type=count, nargs="+", default=[1, 2], help="Numbers of workers.")
    parser.add_argument("--together", type=count, nargs="+", default=[4], help="Numbers of episodes side by side.")
    parser.add_argument("--batches", type=count, default=3, help="How many batches are timed for each row.")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="Change a setting.")
    parser.add_argument("--release", metavar="PYTHON", help="The Python of an environment with a release.")
    arguments = parser.parse_args()

    device = find_device(arguments.device)
    columns = ["Policy", "Device", "Workers", "Side by side", "Episodes a minute", "Device's share", "Actor", "Updates"]
    columns += ["CPU s an episode", "Against the first row"]
    release = None
    if arguments.release:
        release = time_release(arguments.release, arguments.batches)
        print(f"The release takes {release['seconds']:.2f} s an episode, and {release['cpu_seconds']:.2f} s of CPU.\n")
        columns += ["Against the release", "In CPU time"]
    print(f"| {' | '.join(columns)} |")
    print("|---|---|" + "--:|" * (len(columns) - 2))

    first = None
    for workers, together in product(arguments.workers, arguments.together):
        timing = time_training(arguments, device, workers, together)
        first = first or timing
        shares = [timing.actor_seconds / timing.seconds, timing.update_seconds / timing.seconds]
        ratios = [first.seconds / timing.seconds]
        if release:
            ratios += [release["seconds"] / timing.seconds, release["cpu_seconds"] / timing.cpu_seconds]
        cells = [f"`{arguments.policy}`", str(device), str(workers), str(together), f"{60 / timing.seconds:,.1f}"]
        cells += [f"{share:.0%}" for share in (sum(shares), *shares)]
        cells += [f"{timing.cpu_seconds:.2f}", *(f"{ratio:.2f}×" for ratio in ratios)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except waimai.WaimaiError as error:
        sys.exit(str(error))
