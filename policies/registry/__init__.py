"""The registry: what each policy declares about itself, how a reference finds that, and how the policy is loaded."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from waimai.model.errors import WaimaiError
from waimai.policies.plugins import PolicyFactory as PolicyFactory
from waimai.policies.registry.built_in import ENTRIES
from waimai.policies.registry.entry import PolicyEntry, PolicyKind
from waimai.policies.registry.loaders import inherited_keys, load_policy
from waimai.policies.registry.lookup import (
    DISPATCH_KINDS,
    _names_weights,
    built_in_names,
    find_entry,
    input_files_of,
    peek_entry,
    policy_names,
)

__all__ = [
    "DISPATCH_KINDS",
    "ENTRIES",
    "PolicyEntry",
    "PolicyKind",
    "built_in_names",
    "find_entry",
    "inherited_keys",
    "input_files_of",
    "load_policy",
    "peek_entry",
    "policy_names",
]

BUILT_IN = built_in_names(*DISPATCH_KINDS)
CONTROLLERS = built_in_names(PolicyKind.CONTROLLER)
NAMED = tuple(ENTRIES)
is_trained = _names_weights
pricing_keys = inherited_keys


def is_lookahead(name: str) -> bool:
    entry = peek_entry(name, Path.cwd())
    return entry is not None and entry.factory == ENTRIES["lookahead"].factory


def is_controller(name: str, found: Any = None) -> bool:
    with suppress(WaimaiError):
        return find_entry(name, found).kind is PolicyKind.CONTROLLER
    return False


def is_behaviour(name: str, folder: Path) -> bool:
    entry = peek_entry(name, folder)
    return entry is not None and entry.kind is PolicyKind.BEHAVIOUR


def find_policy(name: str) -> Any:
    return find_entry(name).load_factory()


def is_network(found: Any) -> bool:
    return hasattr(found, "state_dict") and not hasattr(found, "dispatch")
