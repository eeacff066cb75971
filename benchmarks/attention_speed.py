"""Time `attention` on `study-peak`, on one core: an episode, a training episode, and memory through a training.

Memory is read from /proc, so this needs Linux.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import waimai


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=200)
    episodes = parser.parse_args().episodes
    seconds = [waimai.run("study-peak", "attention", seed=seed).summary["seconds"]["simulate"] for seed in range(5)]
    print(f"An episode, median of 5: {statistics.median(seconds):.2f} s")

    def watch(done: int, total: int, remark: str) -> None:
        if done % 40 == 0:
            print(f"  {done} episodes: {resident_mb():.0f} MB")

    with tempfile.TemporaryDirectory() as folder:
        trained = waimai.train("study-peak", "attention", out=folder, episodes=episodes, device="cpu", progress=watch)
    print(f"A training episode, evaluations and checkpoints included: {trained['seconds'] / episodes:.2f} s")


if __name__ == "__main__":
    main()
