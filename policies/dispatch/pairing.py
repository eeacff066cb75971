"""Making a whole policy of a matcher, by joining it to a pricer and dividing the scenario's keys between the two."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from waimai.model.errors import WaimaiError, suggest
from waimai.policies.dispatch.pricers import PRICERS
from waimai.policies.dispatch.pricing.pricer import Learned
from waimai.policies.dispatch.rule import PricedMatcher, PricedPlanner
from waimai.policies.plugins import PolicyFactory, build, find_class, keys_of, source_hash
from waimai.policies.rl.metadata import BEST_FILE

PRICED_POLICIES: dict[str, Any] = {"score": PricedMatcher, "propose": PricedPlanner}
"""The policy that a matcher runs in, by the method that it decides in. Both forms are of the kind `matcher`."""


def deciding_method(matcher_class: Any) -> str:
    """The first of the methods in `PRICED_POLICIES` that a class has. One that has none is asked for `score`."""
    return next((method for method in PRICED_POLICIES if hasattr(matcher_class, method)), "score")


def load_matcher(matcher_class: Any, keys: Mapping[str, Any], settings: type[BaseModel] | None = None) -> PolicyFactory:
    """Join a matcher to the pricer that the key `pricer` names.

    Any other key goes to the pricer if that names it, and otherwise to the matcher, whose entry's `settings` check it.
    """
    method = deciding_method(matcher_class)
    policy_class = PRICED_POLICIES[method]

    pricer_class = find_pricer(matcher_class, keys)
    if pricer_class is None:

        def make_self_priced() -> Any:
            matcher = build(matcher_class, keys, "matcher", method, settings)
            return policy_class(matcher, matcher)

        return PolicyFactory(make_self_priced, {"policy": source_hash(matcher_class)})

    matcher_keys = {key: value for key, value in keys.items() if key != "pricer"}
    pricer_keys = {key: matcher_keys.pop(key) for key in keys_of(pricer_class) or () if key in matcher_keys}
    _refuse_unknown_keys(matcher_class, pricer_class, matcher_keys)
    if pricer_keys.get("weights") and Path(str(pricer_keys["weights"]), BEST_FILE).is_file():
        pricer_keys["weights"] = str(Path(pricer_keys["weights"], BEST_FILE))

    def make() -> Any:
        matcher = build(matcher_class, matcher_keys, "matcher", method, settings)
        pricer = build(pricer_class, pricer_keys, "pricer", "price")
        return policy_class(matcher, pricer)

    hashes = {"policy": source_hash(matcher_class), "pricer": source_hash(pricer_class)}
    if pricer_class is Learned:
        hashes |= make().pricer.input_hashes
    return PolicyFactory(make, hashes)


def find_pricer(matcher_class: Any, keys: Mapping[str, Any]) -> Any:
    """The class of the pricer that a matcher with these keys is joined to, or None if it prices for itself."""
    if _prices_for_itself(matcher_class, keys):
        return None
    usual_pricer = "flat" if _fixes_price(matcher_class, keys) else "personal"
    return find_class(str(keys.get("pricer", usual_pricer)), "pricer", PRICERS)


def pricing_keys(matcher_class: Any, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a matcher's keys that choose its pricer, or go to it."""
    matcher_keys = keys_of(matcher_class)
    if matcher_keys is None:
        matcher_keys = list(keys)
    return {key: value for key, value in keys.items() if key == "pricer" or key not in matcher_keys}


def _fixes_price(matcher_class: Any, keys: Mapping[str, Any]) -> bool:
    """Whether there is a key `price` that the matcher does not name, which asks for the pricer `flat`."""
    return "price" in keys and "price" not in (keys_of(matcher_class) or ())


def _prices_for_itself(matcher_class: Any, keys: Mapping[str, Any]) -> bool:
    if not hasattr(matcher_class, "price") or "pricer" in keys:
        return False
    takes_any_key = keys_of(matcher_class) is None
    return takes_any_key or not _fixes_price(matcher_class, keys)


def _refuse_unknown_keys(matcher_class: Any, pricer_class: Any, matcher_keys: Mapping[str, Any]) -> None:
    known = keys_of(matcher_class)
    if known is None:
        return
    if unknown := sorted(matcher_keys.keys() - set(known)):
        hint = suggest(unknown[0], [*known, "pricer", *(keys_of(pricer_class) or ())])
        pair = f"{matcher_class.__name__} with {pricer_class.__name__}"
        raise WaimaiError(f"policy.{unknown[0]}: {pair} takes no such key. {hint}")
