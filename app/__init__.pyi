# The public names, each with its module. `lazy_loader` reads this list at run time, as type checkers do.

from .maps import add_map as add_map
from .maps import cached_maps as cached_maps
from .model.behaviour.acceptance import Proposals as Proposals
from .model.behaviour.demand_process import Customers as Customers
from .model.economics.component import Events as Events
from .model.economics.component import Money as Money
from .model.economics.component import QuotedJobs as QuotedJobs
from .model.errors import WaimaiError as WaimaiError
from .model.errors import WaimaiWarning as WaimaiWarning
from .model.market.decisions import Move as Move
from .model.market.decisions import Offer as Offer
from .model.market.market import Market as Market
from .model.market.quotes import Quotes as Quotes
from .model.quests.situations import Situations as Situations
from .policies.dispatch.neural.pairs import Pairs as Pairs
from .policies.zones.view import Levers as Levers
from .policies.zones.view import ZoneView as ZoneView
from .reports.report import calibrate as calibrate
from .reports.report import report as report
from .reports.report import study as study
from .reports.report import sweep as sweep
from .scaffold import new as new
from .scenarios.config.loader import load_scenario as load_scenario
from .scenarios.envs.mesa_model import Model as Model
from .scenarios.envs.mesa_model import make_model as make_model
from .scenarios.envs.zones import ParallelZones as ParallelZones
from .scenarios.experiments.audit.audit import Audit as Audit
from .scenarios.experiments.audit.audit import audit as audit
from .scenarios.experiments.calibration import Calibration as Calibration
from .scenarios.experiments.catalogue import catalogue as catalogue
from .scenarios.experiments.check import check as check
from .scenarios.experiments.compare import compare as compare
from .scenarios.experiments.comparison import Comparison as Comparison
from .scenarios.experiments.grubhub import grubhub as grubhub
from .scenarios.experiments.run import run as run
from .scenarios.experiments.study.study import Study as Study
from .scenarios.experiments.sweep.tables import Sweep as Sweep
from .scenarios.results.result import Result as Result
from .scenarios.results.result import load_result as load_result
from .scenarios.training.quest_rules import quest as quest
from .scenarios.training.train import train as train
from .viewer.judging.prefer import prefer as prefer
from .viewer.view import view as view

__version__: str
