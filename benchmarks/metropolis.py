"""The whole command's time and memory for `metropolis`, a tenth of it, `lookahead` on it, and `shenzhen-day`.

    python benchmarks/metropolis.py [/path/to/release/bin/python] [--runs 2]

Given a release's Python, it runs the first two of those in that release too, straight after this version. Kernels are
compiled beforehand. A tenth is over so soon that its time is noisy, so the last lines take the median of several.
"""

import argparse
import sys
import tempfile
from statistics import median

from timing import TimedRun, time_run

MIB = 2**20
TENTH = {
    "map.junctions": 10_400,
    "map.extent": [113.80, 22.45, 113.955, 22.57],
    "demand.orders_per_hour": 12_000,
    "demand.restaurants": 1600,
    "couriers.count": 2000,
}
TENTH_ARGUMENTS = ["metropolis", *(f"--set={key}={value}" for key, value in TENTH.items())]
TENTH_REPEATS = 5
RUNS = {
    "A tenth of `metropolis`": TENTH_ARGUMENTS,
    "`metropolis`": ["metropolis"],
    "`metropolis` under `lookahead`": ["metropolis", "--policy=lookahead"],
    "`shenzhen-day`": ["shenzhen-day"],
}


def print_row(label: str, run: TimedRun) -> None:
    cells = [
        label,
        f"{run.seconds:.1f}",
        f"{simulating(run):.1f}",
        f"{run.peak_bytes / MIB:,.0f}",
        f"{run.summary['reward']:,.0f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def simulating(run: TimedRun) -> float:
    return run.summary["seconds"]["simulate"]


def compile_kernels(python: str, policies: list[str]) -> None:
    """Play a few minutes at city scale, on a small map that is prepared anew."""
    with tempfile.TemporaryDirectory() as cache:
        for policy in policies:
            time_run([*TENTH_ARGUMENTS, f"--policy={policy}", "--set=minutes=3"], {"WAIMAI_CACHE": cache}, python)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("release_python", nargs="?", help="The Python of an environment with the release.")
    parser.add_argument("--runs", type=int, choices=(2, 3, 4), default=4, help="Make only the first so many runs.")
    options = parser.parse_args()
    compile_kernels(sys.executable, ["myopic", "lookahead"] if options.runs > 2 else ["myopic"])
    if options.release_python:
        compile_kernels(options.release_python, ["myopic"])

    print("| | Seconds | Of them simulating | MiB | Reward |")
    print("|---|--:|--:|--:|--:|")
    runs = []
    released_runs = []
    # The caches start empty, so the first run on each map includes preparing it.
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as release_cache:
        for label, arguments in list(RUNS.items())[: options.runs]:
            runs.append(time_run(arguments, {"WAIMAI_CACHE": cache}))
            print_row(label, runs[-1])
            if options.release_python and len(released_runs) < 2:
                released_runs.append(time_run(arguments, {"WAIMAI_CACHE": release_cache}, options.release_python))
                print_row("The same in the release", released_runs[-1])
        tenths = [time_run(TENTH_ARGUMENTS, {"WAIMAI_CACHE": cache}) for _ in range(TENTH_REPEATS)]

    tenth = median(map(simulating, tenths))
    whole = simulating(runs[1])
    print(f"\nSimulating `metropolis` takes {whole / tenth:.1f} times as long as a tenth of it, at {tenth:.2f} s.")
    if released_runs:
        print(f"It is {simulating(released_runs[1]) / whole:.2f} times as fast as in the release.")


if __name__ == "__main__":
    main()
