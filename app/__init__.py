"""waimai: a simulator of food-delivery markets. The names here are the public interface; all else may change."""

import importlib
from typing import TYPE_CHECKING, Any

from waimai.gym import announce as _announce

if TYPE_CHECKING:
    from waimai.maps import add_map as add_map
    from waimai.maps import cached_maps as cached_maps
    from waimai.model.decisions import Move as Move
    from waimai.model.decisions import Offer as Offer
    from waimai.model.errors import WaimaiError as WaimaiError
    from waimai.model.errors import WaimaiWarning as WaimaiWarning
    from waimai.model.market import Market as Market
    from waimai.model.protocols import Proposals as Proposals
    from waimai.model.quests.situations import Situations as Situations
    from waimai.model.quotes import Quotes as Quotes
    from waimai.policies.control.view import Levers as Levers
    from waimai.policies.control.view import ZoneView as ZoneView
    from waimai.policies.learning.pairs import Pairs as Pairs
    from waimai.reports.report import calibrate as calibrate
    from waimai.reports.report import report as report
    from waimai.reports.report import study as study
    from waimai.reports.report import sweep as sweep
    from waimai.scaffold import new as new
    from waimai.scenarios.audits.audit import Audit as Audit
    from waimai.scenarios.audits.audit import audit as audit
    from waimai.scenarios.calibration import Calibration as Calibration
    from waimai.scenarios.checking import catalogue as catalogue
    from waimai.scenarios.checking import check as check
    from waimai.scenarios.comparisons import Comparison as Comparison
    from waimai.scenarios.comparisons import compare as compare
    from waimai.scenarios.control.environments import ParallelZones as ParallelZones
    from waimai.scenarios.grubhub.benchmark import grubhub as grubhub
    from waimai.scenarios.loader import load_scenario as load_scenario
    from waimai.scenarios.models import Model as Model
    from waimai.scenarios.models import make_model as make_model
    from waimai.scenarios.quests.rules import quest as quest
    from waimai.scenarios.results import Result as Result
    from waimai.scenarios.results import load_result as load_result
    from waimai.scenarios.runs import run as run
    from waimai.scenarios.studies.study import Study as Study
    from waimai.scenarios.sweeps.sweep import Sweep as Sweep
    from waimai.scenarios.trainings import train as train
    from waimai.viewer.judging.prefer import prefer as prefer
    from waimai.viewer.view import view as view

# Imported on first use: `waimai --help` should not wait for Mesa, nor a hand rule for torch.
_HOMES = {
    "maps": ("add_map", "cached_maps"),
    "model.decisions": ("Move", "Offer"),
    "model.errors": ("WaimaiError", "WaimaiWarning"),
    "model.market": ("Market",),
    "model.protocols": ("Proposals",),
    "model.quests.situations": ("Situations",),
    "model.quotes": ("Quotes",),
    "policies.control.view": ("Levers", "ZoneView"),
    "policies.learning.pairs": ("Pairs",),
    "reports.report": ("calibrate", "report", "study", "sweep"),
    "scaffold": ("new",),
    "scenarios.audits.audit": ("Audit", "audit"),
    "scenarios.calibration": ("Calibration",),
    "scenarios.checking": ("catalogue", "check"),
    "scenarios.comparisons": ("Comparison", "compare"),
    "scenarios.control.environments": ("ParallelZones",),
    "scenarios.grubhub.benchmark": ("grubhub",),
    "scenarios.loader": ("load_scenario",),
    "scenarios.quests.rules": ("quest",),
    "scenarios.results": ("Result", "load_result"),
    "scenarios.models": ("Model", "make_model"),
    "scenarios.runs": ("run",),
    "scenarios.studies.study": ("Study",),
    "scenarios.sweeps.sweep": ("Sweep",),
    "scenarios.trainings": ("train",),
    "viewer.judging.prefer": ("prefer",),
    "viewer.view": ("view",),
}
__all__ = sorted(name for names in _HOMES.values() for name in names if name != "ParallelZones")  # It needs an extra.
_announce()


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("waimai")
    for module, names in _HOMES.items():
        if name in names:
            if module.startswith("scenarios."):
                # On import Mesa searches all loaded modules for each frame of the stack, so it goes first.
                importlib.import_module("mesa")
            return getattr(importlib.import_module(f"waimai.{module}"), name)
    raise AttributeError(f"module 'waimai' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "ParallelZones"]
