"""The whole command's time and memory for `metropolis`, a tenth of it, `lookahead` on it, and `shenzhen-day`."""

import tempfile

from timing import time_run

MIB = 2**20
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


def main() -> None:
    print("| | Seconds | Of them simulating | MiB | Reward |")
    print("|---|--:|--:|--:|--:|")
    # The cache starts empty, so the first run on each map includes preparing it.
    with tempfile.TemporaryDirectory() as cache:
        for label, arguments in RUNS.items():
            run = time_run(arguments, {"WAIMAI_CACHE": cache})
            cells = [
                label,
                f"{run.seconds:.1f}",
                f"{run.summary['seconds']['simulate']:.1f}",
                f"{run.peak_bytes / MIB:,.0f}",
                f"{run.summary['reward']:,.0f}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
