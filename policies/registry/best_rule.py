"""`best-rule`: the policy that runs whichever rule a scenario names in its table `[best_rule]`.

It is loaded as any other policy is. Its keys are that table's, with the rule's name under `RULE_NAME`.
"""

from collections.abc import Mapping
from typing import Any

from waimai.model.errors import WaimaiError
from waimai.policies.plugins import PolicyFactory
from waimai.policies.registry.built_in import BEST_RULE
from waimai.policies.registry.entry import PolicyEntry, PolicyKind
from waimai.policies.registry.loaders import load_policy
from waimai.policies.registry.lookup import find_entry

RULE_NAME = "rule_name"


def is_rule(entry: PolicyEntry) -> bool:
    """Whether a policy may be a scenario's best rule: it makes offers, and it learns nothing."""
    makes_offers = entry.kind in (PolicyKind.MATCHER, PolicyKind.DISPATCHER)
    return makes_offers and entry.trainer is None and entry.weights is None and entry.name != BEST_RULE


def best_rule_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of `best-rule`, from a scenario's `[best_rule]`."""
    if not table:
        raise WaimaiError(
            "This scenario has no [best_rule] for best-rule to run. Run `waimai tune SCENARIO --policy rolling`, "
            "and the same for myopic and holding. Put the table that the best of them prints in the scenario's file."
        )
    return {(RULE_NAME if key == "name" else key): value for key, value in table.items()}


def find_rule(keys: Mapping[str, Any]) -> tuple[PolicyEntry, dict[str, Any]]:
    """From the keys of `best-rule`, the entry of the rule that it runs, and that rule's own keys."""
    rule_keys = dict(keys)
    entry = find_entry(str(rule_keys.pop(RULE_NAME)))
    if not is_rule(entry):
        raise WaimaiError(f"{entry.name} is not a rule. Name a dispatch policy that learns nothing, such as rolling.")
    return entry, rule_keys


def load_best_rule(_: None, keys: Mapping[str, Any]) -> PolicyFactory:
    """Load the rule that the keys name."""
    try:
        return load_policy(*find_rule(keys))
    except WaimaiError as error:
        raise WaimaiError(f"[best_rule]: {error}") from None
