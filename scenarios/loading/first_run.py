"""The first run ever: this process compiles the quotes, while another prepares the map and compiles the matching."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from waimai.model.activity import activity
from waimai.model.compiled import has_been_compiled
from waimai.model.config.maps import MapSettings
from waimai.model.core.model import Model
from waimai.model.market import kernel
from waimai.model.market.best_case import least_costs
from waimai.model.market.market import Market
from waimai.model.roads.city import City
from waimai.model.threads import thread_count
from waimai.policies.dispatch.matching import match_pairs
from waimai.policies.dispatch.shortlist import pairs_within
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.loading.parts import PartsFactory

CityLoader = Callable[[MapSettings, Path | None], City]

OTHER_PROCESS = """
import gc, pathlib, sys

gc.disable()
from waimai.mesa_import import import_only_mesa_core

import_only_mesa_core()
from waimai.scenarios.loading.cities import MapSettings, city_from
from waimai.scenarios.loading.first_run import compile_matching

city_from(MapSettings.model_validate_json(sys.argv[1]), pathlib.Path(sys.argv[2]))
compile_matching(city_from)
gc.freeze()
"""


def fill_caches(settings: MapSettings, file: Path, city_from: CityLoader) -> None:
    """If the kernels were never compiled and there is a second core, do so while the map is prepared.

    The other process says nothing. If it fails, loading the map here meets the same fault, and tells of it.
    """
    if settings.scale == "city" or has_been_compiled(kernel.quote_into) or thread_count() < 2:
        return
    command = [sys.executable, "-P", "-c", OTHER_PROCESS, settings.model_dump_json(), str(file)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as preparing:
        _small_market(city_from).quotes()
        with activity("Preparing the map, which is done only once"):
            preparing.wait()


def compile_matching(city_from: CityLoader) -> None:
    """Call each kernel of the hand rules' matching once, without asking for a quote."""
    market = _small_market(city_from)
    everybody = np.arange(len(market.couriers))
    costs = least_costs(market, everybody, np.ones(len(everybody)), 0)
    courier, order = pairs_within(costs, costs.max(axis=1))
    match_pairs(courier, order, np.ones(len(order)))


def _small_market(city_from: CityLoader) -> Market:
    town = load_scenario("tiny")
    return Model(town, city_from(town.map, None), PartsFactory(town).make(town, None)).observe()
