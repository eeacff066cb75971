"""From the name of a policy to something that makes a fresh one for each episode."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from waimai.model.config.quests.settings import USUAL
from waimai.model.errors import WaimaiError, plugin_error, suggest
from waimai.model.market.protocols import Policy
from waimai.model.storage import file_hash
from waimai.policies.couriers.quests.settings import BEHAVIOURS
from waimai.policies.dispatch.lookahead import values
from waimai.policies.dispatch.matchers import MATCHERS
from waimai.policies.dispatch.pricers import PRICERS
from waimai.policies.dispatch.rule import Priced, Rule
from waimai.policies.plugins import build, find_class, first_line, keys_of, source_hash
from waimai.policies.rl.metadata import best_weights_path, read_weights
from waimai.policies.zones.rules import RULES
from waimai.policies.zones.settings import ALGORITHMS

GROUP = "waimai.policies"
# Imported only when they are used.
HOMES = {
    "rolling": "waimai.policies.dispatch.planning.rolling:Rolling",
    "lookahead": "waimai.policies.dispatch.lookahead.policy:Lookahead",
    "attention": "waimai.policies.dispatch.attention.network:AttentionNetwork",
}
BUILT_IN = {name: first_line(matcher) for name, matcher in MATCHERS.items()} | {
    "rolling": "Plans every courier's route by local search, and commits as late as it can.",
    "lookahead": "The same planner with learned values and prices, and shipped weights for any city.",
    "attention": "The learned assignment and pricing network, with shipped weights.",
}
CONTROLLERS = {name: first_line(rule) for name, rule in RULES.items()} | ALGORITHMS
NAMED = (*BUILT_IN, *CONTROLLERS, *BEHAVIOURS, USUAL)


@dataclass(frozen=True)
class PolicyFactory:
    """`make()` gives a fresh policy. `hashes` pins the code and weights that are not waimai's own."""

    make: Callable[[], Policy]
    hashes: dict[str, str | None] = field(default_factory=dict)
    weights: Path | None = None
    trained_at: tuple[float, float] | None = None
    """The centre of the map that its weights were trained on."""


def policy_names() -> dict[str, str]:
    """Every policy that a bare name finds, with a line about each."""
    return BUILT_IN | {point.name: point.value for point in entry_points(group=GROUP) if point.name not in BUILT_IN}


def is_trained(name: str) -> bool:
    """Whether it is a training folder or a weights file. Neither hides a built-in name; write ./name for that."""
    return name not in NAMED and (Path(name).is_dir() or name.endswith(".safetensors"))


def is_lookahead(name: str) -> bool:
    """By name, or as a training folder or weights file of its own."""
    if is_trained(name) and (path := best_weights_path(name)).is_file():
        name = read_weights(path)[1].get("network", "")
    return name == values.NAME


def is_controller(name: str, found: Any = None) -> bool:
    """Whether it pulls levers above a dispatcher. A name that is wrong is reported where it is loaded."""
    if found is None and name in (*CONTROLLERS, *BUILT_IN):
        return name in CONTROLLERS
    with suppress(WaimaiError):
        if found is None and is_trained(name):
            return "controller" in read_weights(best_weights_path(name))[1]
        return hasattr(found or find_policy(name), "steer")
    return False


def is_behaviour(name: str, folder: Path) -> bool:
    """Whether it is for a quest's followers, and not for the platform. A path is relative to `folder`."""
    with suppress(WaimaiError):
        if name not in NAMED and is_trained(path := str(folder / Path(name).expanduser())):
            return "courier" in read_weights(best_weights_path(path))[1]
    return name in (*BEHAVIOURS, USUAL)


def find_policy(name: str) -> Any:
    """The class behind a built-in name, an entry point, `module:Class` or `file.py:Class`."""
    if name in BUILT_IN or ":" in name or name.endswith(".py"):
        return find_class(HOMES.get(name, name), "policy", MATCHERS)
    for point in entry_points(group=GROUP, name=name):
        with plugin_error(f"The entry point {name} = {point.value}, on being loaded,"):
            return point.load()
    raise WaimaiError(
        f"There is no policy called {name!r}. {suggest(name, policy_names() | CONTROLLERS | BEHAVIOURS)} "
        "Name your own as file.py:Class, module:Class or a training folder."
    )


def is_network(found: Any) -> bool:
    return hasattr(found, "state_dict") and not hasattr(found, "dispatch")


def is_matcher(found: Any) -> bool:
    """Whether it takes a pricer: it scores pairs, or proposes whole offers."""
    return (
        (hasattr(found, "score") or hasattr(found, "propose"))
        and not hasattr(found, "dispatch")
        and not is_network(found)
    )


def pricing_keys(old: str, keys: Mapping[str, Any], new: str) -> dict[str, Any]:
    """The keys of policy `old` that go on to policy `new`: a new matcher keeps the old one's pricer."""
    with suppress(WaimaiError):  # A name that is wrong is reported where it is loaded.
        if (
            keys
            and is_matcher(matcher := find_policy(old))
            and is_matcher(find_policy(new))
            and values.NAME not in (old, new)
        ):
            own = keys if (named := keys_of(matcher)) is None else named
            return {key: value for key, value in keys.items() if key == "pricer" or key not in own}
    return {}


def load_policy(name: str, keys: Mapping[str, Any], found: Any = None) -> PolicyFactory:
    """`found` is the class itself, where the caller has it. Mistakes in the keys surface here, before any run."""
    if found is None and is_lookahead(name):
        from waimai.policies.dispatch.lookahead.policy import Lookahead

        keys = dict(keys) if name == values.NAME else {"weights": name, **keys}
        if keys.keys() & {"pricer", "price"} and isinstance(without := keys.get("without", []), list):
            keys["without"] = [*without, "pricing"]
        (factory := _rule(Lookahead, keys)).make()
        return PolicyFactory(factory.make, factory.hashes | {"weights": file_hash(values.locate(keys.get("weights")))})
    if found is None and not is_trained(name):
        found = find_policy(name)
    if found is None or is_network(found):
        from waimai.policies.dispatch.neural.loading import load_learned

        return load_learned(name, found, keys)
    if is_matcher(found):
        factory = _rule(found, keys)
    elif hasattr(found, "act") and not hasattr(found, "dispatch"):
        raise WaimaiError(f"{name} is a behaviour for a quest's followers. Name it as quest.behaviour.")
    elif hasattr(found, "price") and not hasattr(found, "dispatch"):
        raise WaimaiError(f"{name} is a pricer. Name a matcher as the policy, and this as policy.pricer.")
    else:
        factory = PolicyFactory(lambda: build(found, keys, "policy", "dispatch"), {"policy": source_hash(found)})
    factory.make()
    return factory


def _rule(matcher: Any, keys: Mapping[str, Any]) -> PolicyFactory:
    """Keys go to the pricer if it names them, and otherwise to the matcher."""
    keys = dict(keys)
    rule, method = (Rule, "score") if hasattr(matcher, "score") else (Priced, "propose")
    fixes_price = "price" in keys and "price" not in (keys_of(matcher) or ())
    if hasattr(matcher, "price") and "pricer" not in keys and not (fixes_price and keys_of(matcher) is not None):
        return PolicyFactory(
            lambda: rule(*[build(matcher, keys, "matcher", method)] * 2), {"policy": source_hash(matcher)}
        )
    usual = "flat" if fixes_price else "personal"
    pricer = find_class(str(keys.pop("pricer", usual)), "pricer", PRICERS)
    pricer_keys = {key: keys.pop(key) for key in keys_of(pricer) or () if key in keys}
    if (known := keys_of(matcher)) is not None:
        for key in sorted(keys.keys() - set(known)):
            hint = suggest(key, [*known, "pricer", *(keys_of(pricer) or ())])
            raise WaimaiError(f"policy.{key}: {matcher.__name__} with {pricer.__name__} takes no such key. {hint}")
    return PolicyFactory(
        lambda: rule(build(matcher, keys, "matcher", method), build(pricer, pricer_keys, "pricer", "price")),
        {"policy": source_hash(matcher), "pricer": source_hash(pricer)},
    )
