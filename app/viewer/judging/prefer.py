"""`waimai prefer`."""

import webbrowser
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from waimai.model.errors import WaimaiError
from waimai.scenarios.config.loader import Overrides, Source, load_scenario
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.loading.scenario import PolicyName, prepare_scenario
from waimai.scenarios.training.preferences import PreferenceDataset


def prefer(
    scenario: Source,
    policy: PolicyName = None,
    *,
    out: str | Path | None = None,
    answers: str | Path | None = None,
    scripted: Mapping[str, float] | None = None,
    count: int = 500,
    runs: int = 40,
    settings: Overrides = None,
    host: str = "127.0.0.1",
    port: int = 8766,
    browser: bool = True,
    workers: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Ask which of two clips is better until interrupted, and fit a reward in `out`, by default SCENARIO-preferences.

    There is no page with a table of `answers` to import, or the goals of a `scripted` judge to ask `count` times.
    """
    folder = Path(out or f"{Path(str(scenario)).stem if isinstance(scenario, str | Path) else 'scenario'}-preferences")
    if scripted is not None:
        load_scenario("tiny", {"control.goals": dict(scripted)})
    if min(runs, count) < 1:
        raise WaimaiError("There is nothing to judge. Ask for 1 or more runs and answers.")
    listener = None
    if answers is None and scripted is None:
        from waimai.viewer.server import listen

        listener = listen(host, port)
    with Pool(workers) as pool:
        panel = PreferenceDataset.open(
            folder.expanduser(), prepare_scenario(scenario, policy, None, settings), runs, pool, progress
        )
    if answers is not None:
        panel.take_in(Path(answers).expanduser())
    if scripted is not None:
        panel.ask_script(scripted, count)
    if listener:
        from waimai.viewer.judging.routes import page_for
        from waimai.viewer.server import run_guarded

        def ready(address: str) -> None:
            print(f"Judge at {address}. Each answer is saved as it is given; Ctrl-C ends.", flush=True)
            if browser:
                webbrowser.open(address)

        with listener, suppress(KeyboardInterrupt):
            run_guarded(page_for(panel), listener, ready)
    return panel.summary()
