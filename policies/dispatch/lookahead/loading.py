"""Loading `lookahead` from a scenario's keys."""

from collections.abc import Mapping
from typing import Any

from waimai.model.storage import file_hash
from waimai.policies.dispatch.lookahead import values
from waimai.policies.dispatch.pairing import load_matcher
from waimai.policies.plugins import PolicyFactory


def load_lookahead(policy_class: Any, keys: Mapping[str, Any]) -> PolicyFactory:
    """Load it as any matcher, except that it leaves prices to a pricer if given one, and always has weights."""
    without = keys.get("without", [])
    if ("pricer" in keys or "price" in keys) and isinstance(without, list):
        keys = {**keys, "without": [*without, "pricing"]}
    factory = load_matcher(policy_class, keys)
    factory.make()  # Faulty weights are reported by the policy itself, before they are hashed.
    return factory.with_hashes({"weights": file_hash(values.locate(keys.get("weights")))})
