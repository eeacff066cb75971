"""Running one scenario."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from time import perf_counter

from waimai.model.arrays import Ints
from waimai.model.core.model import Model
from waimai.model.errors import warn
from waimai.model.market.market import Market
from waimai.model.memory import rare_collection
from waimai.model.metrics.summary import compute_metrics
from waimai.model.metrics.tables import tabulate
from waimai.scenarios.config.loader import Overrides, Source
from waimai.scenarios.loading.scenario import LoadedScenario, PolicyName, prepare_scenario
from waimai.scenarios.results.partial import PartialResults
from waimai.scenarios.results.result import FORMAT, RUN_TABLES, Result, claim_folder, spare_inputs

Watch = Callable[[Model, Market, Ints], None]
"""Called after each round with the model, the round's market, and the true courier behind each of its rows."""


def run(
    scenario: Source,
    policy: PolicyName = None,
    *,
    seed: int | None = None,
    settings: Overrides = None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Result:
    """Run a scenario file or a bundled name. `policy` is any name that the command line takes, or a class."""
    started = perf_counter()
    journal = None if out is None else PartialResults(claim_folder(out, overwrite=overwrite))
    loaded = prepare_scenario(scenario, policy, seed, settings)
    if out is not None:
        spare_inputs(Path(out).expanduser(), RUN_TABLES, loaded.scenario)
    result = play(loaded, loaded.scenario.seed, started, journal)
    if len(result.orders) and not len(result.offers):
        online = result.couriers.online_min.any()
        why = (
            "A matcher offers only what scores above 0"
            if online
            else "Nobody was on shift; check [couriers] and start_time"
        )
        warn(f"No offer was made, so every order was lost. {why}.")
    if out is not None and journal:
        result.save(out, overwrite=overwrite)
        journal.close()
    return result


def play(
    loaded: LoadedScenario,
    seed: int,
    started: float | None = None,
    watch: Watch | None = None,
    choice: Ints | None = None,
) -> Result:
    """One episode, timed. `simulate` includes `decide`."""
    started = started or perf_counter()
    hashes = loaded.provenance()
    with rare_collection():
        model = loaded.episode(seed, policy=loaded.factory.make(), choice=choice)
        model.observe().quotes(orders=[])  # Loading compiled code is part of setting up.
        ready, decide = perf_counter(), 0.0
        while model.running:
            market, who = model.observe(), model.observed_couriers()
            asked = perf_counter()
            decisions = model.decide()
            decide += perf_counter() - asked
            model.apply(decisions)
            if watch:
                watch(model, market, who)
        simulated = perf_counter()
        tables = tabulate(model)

    scenario = loaded.scenario.model_copy(update={"seed": seed, "provenance": hashes})
    summary = {
        "format": FORMAT,
        "version": version("waimai"),
        "seed": seed,
        "policy": scenario.policy_name,
        "currency": scenario.currency,
        **compute_metrics(model, tables),
        "map": loaded.city.describe(),
        **loaded.rows,
        "hashes": hashes,
    }
    seconds = {"setup": ready - started, "simulate": simulated - ready, "decide": decide}
    summary["seconds"] = seconds | {"tabulate": perf_counter() - simulated}
    return Result(**vars(tables), summary=summary, scenario=scenario)
