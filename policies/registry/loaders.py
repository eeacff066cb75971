"""From an entry and its keys to something that makes a fresh dispatch policy for each episode."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from waimai.model.config.simulation import SimulationConfig
from waimai.model.errors import WaimaiError, suggest
from waimai.model.quests.situations import UNIT_KM, Behaviour
from waimai.model.storage import file_hash
from waimai.policies.dispatch.lookahead import values
from waimai.policies.dispatch.pricers import PRICERS
from waimai.policies.dispatch.rule import PricedPlanner, Rule
from waimai.policies.plugins import PolicyFactory, build, find_class, keys_of, source_hash
from waimai.policies.registry.entry import PolicyEntry, PolicyKind
from waimai.policies.registry.lookup import find_entry

_NOT_A_DISPATCH_POLICY = {
    PolicyKind.PRICER: "is a pricer. Name a matcher as the policy, and this as policy.pricer",
    PolicyKind.CONTROLLER: "is a controller. Name a dispatch policy, such as holding",
    PolicyKind.BEHAVIOUR: "is a behaviour for a quest's followers. Name it as quest.behaviour",
}


def load_policy(policy: str | PolicyEntry, keys: Mapping[str, Any], policy_class: type | None = None) -> PolicyFactory:
    """Load a dispatch policy. A mistake in its keys surfaces here, before any run.

    Args:
        policy: Its entry, or a reference as for `find_entry`.
        keys: Its table of settings, without `name`.
        policy_class: The class that the reference names, where the caller has it already.
    """
    entry = policy if isinstance(policy, PolicyEntry) else find_entry(policy, policy_class)
    if entry.kind in _NOT_A_DISPATCH_POLICY:
        raise WaimaiError(f"{entry.name} {_NOT_A_DISPATCH_POLICY[entry.kind]}.")
    load = entry.load_loader() or _LOADERS[entry.kind]
    factory = load(entry, keys)
    factory.make()
    return factory


def inherited_keys(old_name: str, keys: Mapping[str, Any], new_name: str) -> dict[str, Any]:
    """The keys of one policy that go on to the policy that replaces it: a matcher keeps the old one's pricer."""
    if not keys:
        return {}
    try:
        old = find_entry(old_name)
        if not (_shares_pricer(old) and _shares_pricer(find_entry(new_name))):
            return {}
    except WaimaiError:
        return {}  # A name that is wrong is reported where it is loaded.
    matcher_keys = keys_of(old.load_settings())
    if matcher_keys is None:
        matcher_keys = list(keys)
    return {key: value for key, value in keys.items() if key == "pricer" or key not in matcher_keys}


def load_lookahead(entry: PolicyEntry, keys: Mapping[str, Any]) -> PolicyFactory:
    """Load `lookahead`, which leaves prices to a pricer if it is given one, and always has weights to pin."""
    keys = with_trained_keys(entry, keys)
    without = keys.get("without", [])
    if ("pricer" in keys or "price" in keys) and isinstance(without, list):
        keys["without"] = [*without, "pricing"]
    factory = _pair_with_pricer(entry.load_factory(), keys)
    factory.make()  # Faulty weights are reported by the policy itself, before they are hashed.
    return _with_weights_hash(factory, file_hash(values.locate(keys.get("weights"))))


def load_accept_all(entry: PolicyEntry, config: SimulationConfig) -> Callable[[], Behaviour]:
    """Load the behaviour `accept-all`, which swaps its battery at the scenario's reserve."""
    reserve = config.battery.reserve * config.battery.range_km / UNIT_KM
    behaviour_class = entry.load_factory()
    return lambda: behaviour_class(reserve)


def _shares_pricer(entry: PolicyEntry) -> bool:
    return entry.kind is PolicyKind.MATCHER and entry.shares_pricer


def _load_dispatcher(entry: PolicyEntry, keys: Mapping[str, Any]) -> PolicyFactory:
    policy_class = entry.load_factory()
    keys = with_trained_keys(entry, keys)
    hashes = {"policy": source_hash(policy_class)}
    factory = PolicyFactory(lambda: build(policy_class, keys, "policy", "dispatch"), hashes)
    return _with_weights_hash(factory, file_hash(entry.weights)) if entry.weights else factory


def _load_matcher(entry: PolicyEntry, keys: Mapping[str, Any]) -> PolicyFactory:
    factory = _pair_with_pricer(entry.load_factory(), with_trained_keys(entry, keys))
    return _with_weights_hash(factory, file_hash(entry.weights)) if entry.weights else factory


def _load_network(entry: PolicyEntry, keys: Mapping[str, Any]) -> PolicyFactory:
    from waimai.policies.dispatch.neural.loading import load_learned  # It imports torch.

    network_class = None if entry.weights else entry.load_factory()
    return load_learned(entry.name, network_class, keys)


_LOADERS = {
    PolicyKind.DISPATCHER: _load_dispatcher,
    PolicyKind.MATCHER: _load_matcher,
    PolicyKind.NETWORK: _load_network,
}


def with_trained_keys(entry: PolicyEntry, keys: Mapping[str, Any]) -> dict[str, Any]:
    """A trained policy is built with the keys that it was trained with, and its file as `weights`. `keys` win."""
    if entry.weights is None:
        return dict(keys)
    return {**entry.metadata.get("keys", {}), "weights": str(entry.weights), **keys}


def _with_weights_hash(factory: PolicyFactory, weights_hash: str) -> PolicyFactory:
    return replace(factory, hashes=factory.hashes | {"weights": weights_hash})


def _pair_with_pricer(matcher_class: Any, keys: Mapping[str, Any]) -> PolicyFactory:
    """Join a matcher and a pricer. A key goes to the pricer if that names it, and otherwise to the matcher."""
    if hasattr(matcher_class, "score"):
        policy_class: Any = Rule
        method = "score"
    else:
        policy_class = PricedPlanner
        method = "propose"

    if _prices_for_itself(matcher_class, keys):

        def make_self_priced() -> Any:
            matcher = build(matcher_class, keys, "matcher", method)
            return policy_class(matcher, matcher)

        return PolicyFactory(make_self_priced, {"policy": source_hash(matcher_class)})

    matcher_keys = dict(keys)
    usual_pricer = "flat" if _fixes_price(matcher_class, keys) else "personal"
    pricer_class = find_class(str(matcher_keys.pop("pricer", usual_pricer)), "pricer", PRICERS)
    pricer_keys = {key: matcher_keys.pop(key) for key in keys_of(pricer_class) or () if key in matcher_keys}
    _refuse_unknown_keys(matcher_class, pricer_class, matcher_keys)

    def make() -> Any:
        matcher = build(matcher_class, matcher_keys, "matcher", method)
        pricer = build(pricer_class, pricer_keys, "pricer", "price")
        return policy_class(matcher, pricer)

    return PolicyFactory(make, {"policy": source_hash(matcher_class), "pricer": source_hash(pricer_class)})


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
