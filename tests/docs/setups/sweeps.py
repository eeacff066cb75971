"""The SLURM example runs on the loopback cluster that the page has already started."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace


def stand_in_for_slurm(request):
    address = json.loads(Path("scheduler.json").read_text())["address"]
    cluster = SimpleNamespace(scheduler_address=address, scale=lambda jobs: None)
    module = SimpleNamespace(SLURMCluster=lambda **_: nullcontext(cluster))
    request.getfixturevalue("monkeypatch").setitem(sys.modules, "dask_jobqueue", module)
