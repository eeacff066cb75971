"""The whole command's time and memory for `metropolis`, a tenth of it, `lookahead` on it, and `shenzhen-day`."""

import json
import os
import subprocess
import sys
import tempfile
import time

TENTH = {
    "map.junctions": 10_400,
    "map.extent": [113.80, 22.45, 113.955, 22.57],
    "demand.orders_per_hour": 12_000,
    "demand.restaurants": 1600,
    "couriers.count": 2000,
}
RUNS = {
    "A tenth of `metropolis`": ["metropolis", *(f"--set={key}={value}" for key, value in TENTH.items())],
    "`metropolis`": ["metropolis"],
    "`metropolis` under `lookahead`": ["metropolis", "--policy=lookahead"],
    "`shenzhen-day`": ["shenzhen-day"],
}


def measure(words: list[str], cache: str) -> str:
    began, command = time.perf_counter(), [sys.executable, "-m", "waimai", "run", *words, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"WAIMAI_CACHE": cache}) as process:
        summary = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    seconds = f"{time.perf_counter() - began:.1f} | {summary['seconds']['simulate']:.1f}"
    return f"{seconds} | {usage.ru_maxrss / 1024:,.0f} | {summary['reward']:,.0f}"


def main() -> None:
    """Each map is prepared anew by the first run on it."""
    print("| | Seconds | Of them simulating | MB | Reward |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as cache:
        for label, words in RUNS.items():
            print(f"| {label} | {measure(words, cache)} |", flush=True)


if __name__ == "__main__":
    main()
