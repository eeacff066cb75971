"""Workers on this machine."""

import os
import time

from waimai.scenarios.execution.pool import Pool


def test_a_worker_that_grows_is_kept():
    def keep(megabytes):
        os.kept = b"x" * megabytes * 10**6
        time.sleep(1.1 * bool(megabytes))  # loky looks at a worker's size once a second.
        return os.getpid()

    with Pool(1, apart=True) as pool:
        process_ids = {process_id for _, process_id in pool.run(keep, [(0,), (400,), (0,)])}
    assert len(process_ids) == 1
