"""Running a folder of instances, and setting the result beside the published ones."""

import re
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from waimai.model.errors import WaimaiError
from waimai.model.storage import atomic_write
from waimai.scenarios.config.loader import Overrides, parse_overrides
from waimai.scenarios.data.grubhub import Instance, is_instance
from waimai.scenarios.execution.pool import Pool, count_workers
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.experiments.run import play
from waimai.scenarios.loading.scenario import PolicyName, prepare_scenario
from waimai.scenarios.results.grubhub_checker import check_solution, read_solution
from waimai.scenarios.results.grubhub_solution import solution
from waimai.scenarios.results.result import FORMAT, claim_folder, records, write_csv, write_json

# Each set's names and size, and Reyes et al.'s mean minutes to the door with the share undelivered.
SETS: dict[str, tuple[str, int, dict[str, tuple[float, float | None]]]] = {
    "16 small": (
        r"0[or]50t.*",
        16,
        {"Perfect foresight": (30.67, None), "Reyes et al., rolling horizon": (31.88, None)},
    ),
    "Days 0 to 6": (r"[0-6][or](50|100)t.*", 168, {}),
    "All 240": (r"\d[or](50|100)t.*", 240, {"Reyes et al., rolling horizon": (32.74, 0.0025)}),
}


def grubhub(
    instances: str | Path,
    policy: PolicyName = None,
    *,
    solutions: str | Path | None = None,
    settings: Overrides = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Solve and check an instance, or a folder of them. With `solutions`, check those instead.

    Returns the figures of the `instances`, and a `table` of their means beside the published ones.
    """
    began, root = perf_counter(), Path(instances).expanduser().resolve()
    folders = [root] if is_instance(root) else sorted(path for path in root.glob("*") if is_instance(path))
    if not folders:
        raise WaimaiError(f"{instances} holds no instance. Give a folder with orders.txt, or a folder of such folders.")
    if solutions is not None and (policy or settings):
        raise WaimaiError("Given solutions are only checked. Leave out the policy and the settings.")
    target = None if out is None else claim_folder(out, overwrite=overwrite)
    if solutions is None:
        prepare_scenario(folders[0], policy, None, overrides := dict(parse_overrides(settings)))
        jobs: list[tuple[Any, ...]] = [(folder, policy, overrides, target) for folder in folders]
        work: Callable[..., dict[str, Any]] = _solve
    else:
        given = Path(solutions).expanduser()
        alone = folders == [root] and not (given / root.name).is_dir()
        work, workers, jobs = _judge, 1, [(folder, given if alone else given / folder.name) for folder in folders]
    rows = {}
    with Pool(min(count_workers(workers), len(jobs))) as pool:
        for number, row in pool.run(work, jobs):
            rows[number] = row
            if progress:
                progress(len(rows), len(folders), "checked")

    table = pd.DataFrame([rows[number] for number in sorted(rows)])
    found = {"format": FORMAT, "seconds": perf_counter() - began, "table": _means(table), "instances": records(table)}
    if target:
        with atomic_write(target) as draft:
            draft.mkdir()
            write_csv(draft / "instances.csv", table)
            write_json(draft / "grubhub.json", found)
    return found


def _solve(folder: Path, policy: PolicyName, settings: Overrides, target: Path | None) -> dict[str, Any]:
    loaded, instance = prepare_scenario(folder, policy, None, settings), Instance.read(folder)
    files = solution(instance, play(loaded, loaded.scenario.seed))
    for name, text in files.items() if target else ():
        with atomic_write(Path(target or "", folder.name, name)) as draft:
            draft.write_text(text, "utf-8", newline="\n")
    return _checked(instance, files)


def _judge(folder: Path, solved: Path) -> dict[str, Any]:
    return _checked(Instance.read(folder), read_solution(solved))


def _checked(instance: Instance, files: dict[str, str]) -> dict[str, Any]:
    try:
        figures = check_solution(instance, files)
    except WaimaiError as error:
        raise WaimaiError(f"{instance.name}: {error}") from None
    orders, parameters = instance.orders, instance.parameters
    metres = np.hypot(
        *(orders[["x", "y"]].to_numpy() - instance.restaurants.loc[orders.restaurant, ["x", "y"]].to_numpy()).T
    )
    service = (parameters["pickup service minutes"] + parameters["dropoff service minutes"]) / 2
    bound = orders.ready_time - orders.placement_time + np.ceil(metres / parameters["meters_per_minute"]) + service
    return {"instance": instance.name, **figures, "bound_min": float(bound.mean())}


def _means(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Each instance counts once. A set's published figures are shown if the whole set was run."""
    sets = {
        name: (rows, published)
        for name, (pattern, size, published) in SETS.items()
        if len(rows := table[[bool(re.fullmatch(pattern, instance)) for instance in table.instance]]) == size
    }
    if not any(len(rows) == len(table) for rows, _ in sets.values()):
        sets[f"These {len(table)}"] = table, {}
    means = [
        {"set": name, "method": method, "delivery_min": minutes, "undelivered_share": share}
        for name, (rows, published) in sets.items()
        for method, (minutes, share) in (
            {"Bound: ridden straight when ready": (rows.bound_min.mean(), None)}
            | published
            | {"This run": (rows.delivery_min.astype(float).mean(), rows.undelivered_share.mean())}
        ).items()
    ]
    return records(pd.DataFrame(means))
