"""Time a training: its episodes a minute, and the share of the time that goes to the device.

It prints a row for each number of workers and each number of episodes side by side. The first batch of each row, which
starts the workers, is not timed, and there are no evaluations or checkpoints.
"""

import argparse
import sys
import tempfile
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import torch

import waimai
from waimai.policies.rl.devices import find_device
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.train import make_factory


class Timing(NamedTuple):
    """Wall-clock seconds since some moment, and the parts of them that went to the actor and to the updates."""

    seconds: float
    actor_seconds: float
    update_seconds: float


def time_training(arguments: argparse.Namespace, device: torch.device, workers: int, together: int) -> Timing:
    """Return what `arguments.batches` batches of `together` episodes take."""
    settings = [*arguments.set, f"train.together={together}"]
    scenario = waimai.load_scenario(arguments.scenario, settings, policy=arguments.policy)
    loaded = LoadedScenario(scenario, with_policy=False)
    factory = make_factory(loaded.entry, loaded)
    factory.prepare(None)
    with Pool(workers) as pool, tempfile.TemporaryDirectory() as folder:
        trainer = factory.make_trainer(None, Path(folder), device, pool)
        player = getattr(factory, "player", None)
        if player is None:
            sys.exit(f"{arguments.policy} does not play its episodes through one actor. Try --policy value.")

        def learn(batches: range) -> None:
            for batch in batches:
                trainer.learn(range(batch * together, (batch + 1) * together))
            torch.zeros(1, device=device).item()  # Waits until the device has finished the updates.

        with trainer.torch_context():
            learn(range(1))
            player.seconds = 0.0
            player.actor_seconds = 0.0
            started = perf_counter()
            learn(range(1, 1 + arguments.batches))
            seconds = perf_counter() - started
    return Timing(seconds, player.actor_seconds, update_seconds=seconds - player.seconds)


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
    arguments = parser.parse_args()

    device = find_device(arguments.device)
    print("| Policy | Device | Workers | Side by side | Episodes a minute | Device's share | Actor | Updates |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for workers, together in product(arguments.workers, arguments.together):
        timing = time_training(arguments, device, workers, together)
        episodes_a_minute = 60 * arguments.batches * together / timing.seconds
        actor_share = timing.actor_seconds / timing.seconds
        update_share = timing.update_seconds / timing.seconds
        print(
            f"| `{arguments.policy}` | {device} | {workers} | {together} | {episodes_a_minute:,.1f} "
            f"| {actor_share + update_share:.0%} | {actor_share:.0%} | {update_share:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    try:
        main()
    except waimai.WaimaiError as error:
        sys.exit(str(error))
