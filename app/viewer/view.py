"""The way in: a server, or in a notebook a widget."""

import sys
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from waimai.model.errors import WaimaiError
from waimai.scenarios.config.loader import Overrides, Source, bundled_names, parse_overrides
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.experiments.compare import as_list
from waimai.scenarios.loading.scenario import PolicyName
from waimai.viewer.menu import Menu, Replays


def view(
    scenarios: Source | Sequence[Source],
    policies: PolicyName | Sequence[PolicyName] = None,
    *,
    beside: PolicyName = None,
    seed: int | None = None,
    settings: Overrides = None,
    host: str = "127.0.0.1",
    port: int = 8765,
    browser: bool = True,
) -> Any:
    """Watch the first scenario under the first policy; the page offers the rest. One or two runs' folders are replayed.

    `beside` is a policy or a regime to show side by side. In a notebook this returns a widget, and elsewhere it serves
    a page until it is interrupted.
    """
    named = (
        as_list(scenarios),
        [policy for policy in as_list(policies) if policy],
        beside,
        seed,
        dict(parse_overrides(settings)),
    )
    if _in_a_notebook():
        from waimai.viewer.widget import Viewer

        return Viewer(_menu(*named))
    from waimai.viewer.server import listen, serve

    def ready(address: str) -> None:
        print(f"Watch at {address} (Ctrl-C stops it)", flush=True)
        if browser:
            webbrowser.open(address)

    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        serve(_menu(*named), listener, ready)
    return None


def _menu(
    scenarios: list[Source], policies: list[PolicyName], beside: PolicyName, seed: int | None, settings: Overrides
) -> Menu | Replays:
    if not scenarios:
        raise WaimaiError("There is nothing to view. Name a scenario, or a run's folder.")
    paths = [
        Path(source).expanduser()
        for source in scenarios
        if not isinstance(source, Scenario) and source not in bundled_names()
    ]
    for path in paths:
        if (path / "comparison.json").is_file():
            raise WaimaiError(f"{path} is a comparison. Name one or two of its runs, as in {path / 'arm-1'}.")
    if not (runs := [path for path in paths if (path / "summary.json").is_file()]):
        return Menu(scenarios, policies, beside, seed, settings)
    if len(runs) < len(scenarios) or policies or beside or seed is not None or settings:
        raise WaimaiError(
            f"{runs[0]} is a saved run, which is replayed as it was, alone or beside another. "
            f"To change it, view {runs[0] / 'scenario.toml'}."
        )
    return Replays.of_folders(runs)


def _in_a_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")
