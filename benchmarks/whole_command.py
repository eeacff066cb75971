"""Time `waimai run study-peak --policy myopic` from start to exit: the first time ever, and with everything cached.

The first time reads the map file, builds its travel-time table and compiles the kernels.
"""

import statistics
import tempfile

from timing import time_run

ARGUMENTS = ["study-peak", "--policy", "myopic"]
REPEATS = 5
MB = 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        environment = {"WAIMAI_CACHE": cache, "NUMBA_CACHE_DIR": cache}
        first = time_run(ARGUMENTS, environment)
        print(f"First time: {first.seconds:.1f} s, {first.peak_bytes / MB:.0f} MB")
        cached = [time_run(ARGUMENTS, environment) for _ in range(REPEATS)]
    seconds = statistics.median(run.seconds for run in cached)
    peak_bytes = max(run.peak_bytes for run in cached)
    print(f"Cached, median of {REPEATS}: {seconds:.2f} s, {peak_bytes / MB:.0f} MB")


if __name__ == "__main__":
    main()
