"""From the name of a policy to something that makes a fresh one for each episode."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from waimai.model.errors import WaimaiError, blame, suggest
from waimai.model.protocols import Policy
from waimai.policies.matchers import MATCHERS
from waimai.policies.plugins import build, find_class, keys_of, source_hash
from waimai.policies.pricers import PRICERS
from waimai.policies.rule import Rule

GROUP = "waimai.policies"
NETWORKS = {"attention": "waimai.policies.attention.network:AttentionNetwork"}


@dataclass(frozen=True)
class Recipe:
    """`make()` gives a fresh policy. `hashes` pins the code and weights that are not waimai's own."""

    make: Callable[[], Policy]
    hashes: dict[str, str | None] = field(default_factory=dict)


def policy_names() -> dict[str, str]:
    """Every policy that a bare name finds, with a line about each."""
    names = {name: first_line(matcher) for name, matcher in MATCHERS.items()}
    names["attention"] = "The learned assignment and pricing network, with shipped weights."
    return names | {point.name: point.value for point in entry_points(group=GROUP) if point.name not in names}


def first_line(documented: type) -> str:
    return (inspect.getdoc(documented) or "").partition("\n")[0].replace("`", "")


def is_folder(name: str) -> bool:
    """A folder never hides a built-in name; write ./name to mean the folder."""
    return name not in MATCHERS and name not in NETWORKS and Path(name).is_dir()


def find_policy(name: str) -> Any:
    """The class behind a built-in name, an entry point, `module:Class` or `file.py:Class`."""
    if name in MATCHERS or name in NETWORKS or ":" in name or name.endswith(".py"):
        return find_class(NETWORKS.get(name, name), "policy", MATCHERS)
    for point in entry_points(group=GROUP, name=name):
        with blame(f"The entry point {name} = {point.value}, on being loaded,"):
            return point.load()
    raise WaimaiError(
        f"There is no policy called {name!r}. {suggest(name, policy_names())} "
        "Name your own as file.py:Class, module:Class or a training folder."
    )


def is_network(found: Any) -> bool:
    return hasattr(found, "state_dict") and not hasattr(found, "dispatch")


def load_policy(name: str, keys: Mapping[str, Any], found: Any = None) -> Recipe:
    """`found` is the class itself, where the caller has it. Mistakes in the keys surface here, before any run."""
    if found is None and not is_folder(name):
        found = find_policy(name)
    if found is None or is_network(found):
        from waimai.policies.learning.loading import load_learned

        return Recipe(*load_learned(name, found, keys))
    if hasattr(found, "score") and not hasattr(found, "dispatch"):
        recipe = _rule(found, keys)
    else:
        recipe = Recipe(lambda: build(found, keys, "policy", "dispatch"), {"policy": source_hash(found)})
    recipe.make()
    return recipe


def _rule(matcher: Any, keys: Mapping[str, Any]) -> Recipe:
    """Keys go to the pricer if it names them, and otherwise to the matcher."""
    keys = dict(keys)
    pricer = find_class(str(keys.pop("pricer", "personal")), "pricer", PRICERS)
    pricer_keys = {key: keys.pop(key) for key in keys_of(pricer) or () if key in keys}
    if (known := keys_of(matcher)) is not None:
        for key in sorted(keys.keys() - set(known)):
            hint = suggest(key, [*known, "pricer", *(keys_of(pricer) or ())])
            raise WaimaiError(f"policy.{key}: {matcher.__name__} with {pricer.__name__} takes no such key. {hint}")
    return Recipe(
        lambda: Rule(build(matcher, keys, "matcher", "score"), build(pricer, pricer_keys, "pricer", "price")),
        {"policy": source_hash(matcher), "pricer": source_hash(pricer)},
    )
