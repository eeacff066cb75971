"""Time `attention` on `study-peak`, on one core: an episode, a training episode, and memory through a training.

Memory is read from /proc, so this needs Linux.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

# These are read when numpy and torch are imported.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import waimai

SCENARIO = "study-peak"
TIMED_RUNS = 5
MEMORY_EVERY = 40  # Episodes.


def resident_mb() -> float:
    """Return the memory that this process holds."""
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    return resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def print_memory(done: int, total: int, remark: str) -> None:
    """The training's `progress`."""
    if done % MEMORY_EVERY == 0:
        print(f"  {done} episodes: {resident_mb():.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=200, help="How many to train for.")
    episodes = parser.parse_args().episodes

    summaries = [waimai.run(SCENARIO, "attention", seed=seed).summary for seed in range(TIMED_RUNS)]
    median_seconds = statistics.median(summary["seconds"]["simulate"] for summary in summaries)
    print(f"An episode, median of {TIMED_RUNS}: {median_seconds:.2f} s")

    with tempfile.TemporaryDirectory() as out:
        paper = {"train.algorithm": "paper"}
        trained = waimai.train(
            SCENARIO, "attention", out=out, episodes=episodes, settings=paper, device="cpu", progress=print_memory
        )
    print(f"A training episode, evaluations and checkpoints included: {trained['seconds'] / episodes:.2f} s")


if __name__ == "__main__":
    main()
