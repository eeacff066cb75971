"""Loading `value-planner` from a scenario's keys."""

from collections.abc import Mapping
from typing import Any

from waimai.model.errors import WaimaiError
from waimai.model.storage import file_hash
from waimai.policies.dispatch.pairing import load_matcher
from waimai.policies.dispatch.value_planner.network import locate
from waimai.policies.plugins import PolicyFactory


def load_value_planner(policy_class: Any, keys: Mapping[str, Any]) -> PolicyFactory:
    """Load it as any matcher, and hash the weights that it reads."""
    factory = load_matcher(policy_class, keys)
    policy: Any = factory.make()
    if policy.planner.trained:  # Faulty weights are reported by the policy itself, before they are hashed.
        return factory.with_hashes({"weights": file_hash(locate(keys.get("weights")))})
    if keys.get("weights"):
        raise WaimaiError("policy.trained is false, so value-planner reads no weights. Leave out one of the two.")
    return factory
