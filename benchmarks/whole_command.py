"""Time `waimai run study-peak --policy myopic` from start to exit: the first time ever, and with everything cached.

The first time reads the map file, builds its travel-time table and compiles the kernels. Needs a Unix.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from time import perf_counter

COMMAND = [sys.executable, "-m", "waimai", "run", "study-peak", "--policy", "myopic"]


def measure(cache: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    started = perf_counter()
    env = os.environ | {"WAIMAI_CACHE": cache, "NUMBA_CACHE_DIR": cache}
    with subprocess.Popen(COMMAND, env=env, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The run failed.")
    return perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        print("First time: {:.1f} s, {:.0f} MB".format(*measure(cache)))
        seconds, megabytes = zip(*(measure(cache) for _ in range(5)), strict=True)
    print(f"Cached, median of 5: {statistics.median(seconds):.2f} s, {max(megabytes):.0f} MB")


if __name__ == "__main__":
    main()
