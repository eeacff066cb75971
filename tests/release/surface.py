"""The public surface, as plain data. `make.py` stores a release's, and the tests hold the present one against it."""

import dataclasses
import inspect
import re
from pathlib import Path

from release import actions, cases

import waimai

# The attributes of a model that Mesa's tools and the docs use.
MODEL = ("step", "observe", "apply", "running", "minute", "datacollector", "agents", "steps", "rng", "run_model")
# One of each table that has no default, so that its own defaults are seen.
NESTED = {
    "demand.hot_spots": [{"start": "12:00", "end": "12:10", "lon": 114.05, "lat": 22.53}],
    "couriers.shifts": [{"start": "12:00", "end": "13:00", "share": 1}],
    "conditions.rain": [{"start": "12:00", "end": "12:10"}],
    "battery.stations": [{"lon": 114.05, "lat": 22.53}],
    "quest.zones.west": {"lon": 114.045, "lat": 22.532},
    "quest.edges": [{"at": "start", "when": "picked", "to": "goal"}],
}


def parameters(function):
    """Each one's name, kind and default, in order."""
    return [
        [one.name, one.kind.name, None if one.default is one.empty else repr(one.default)]
        for one in inspect.signature(function).parameters.values()
        if one.name != "self"
    ]


def public_names(thing):
    return [name for name in dir(thing) if not name.startswith("_")]


def members(thing, names):
    """A method's parameters, and None for any other member."""
    found = {}
    for name in names:
        member = getattr(thing, name, None)
        is_method = inspect.isfunction(member) or inspect.ismethod(member)
        found[name] = parameters(member) if is_method else None
    return found


def class_members(kind):
    if issubclass(kind, BaseException):
        return {base.__name__: None for base in kind.__mro__}
    if kind is waimai.Model:  # The release's docs say that its other members may change.
        return members(kind, ("step", "observe", "apply"))
    names = set()
    for base in kind.__mro__:
        if base.__module__.startswith("waimai"):  # What a library's class adds differs between its versions.
            names.update(vars(base))
    if dataclasses.is_dataclass(kind):
        names.update(field.name for field in dataclasses.fields(kind))
    return members(kind, sorted(name for name in names if not name.startswith("_")))


def signatures():
    """Of each function, and of each class that a user can build: one with no private argument."""
    found = {}
    for name in (*waimai.__all__, "ParallelZones"):
        thing = getattr(waimai, name)
        is_error = inspect.isclass(thing) and issubclass(thing, BaseException)
        found[name] = None if is_error or name in ("Market", "Quotes") else parameters(thing)
    return found


def attributes():
    """Of each public class, and of the objects that the docs lead to."""
    import gymnasium

    things = {name: getattr(waimai, name) for name in (*waimai.__all__, "ParallelZones")}
    found = {name: class_members(thing) for name, thing in things.items() if inspect.isclass(thing)}
    model = waimai.make_model("tiny")
    model.step()
    market = model.observe()
    reachable = {
        "market": market,
        "market.couriers": market.couriers,
        "market.couriers.stops": market.couriers.stops,
        "market.orders": market.orders,
        "market.outcomes": market.outcomes,
        "market.summary": market.summary,
        "market.prior": market.prior,
        "quotes": market.quotes(),
    }
    found |= {label: members(thing, public_names(thing)) for label, thing in reachable.items()}
    found["market.prior.curve"] = members(market.prior.curve, ["at"])
    found["model"] = dict.fromkeys(name for name in MODEL if hasattr(model, name))
    found["model.datacollector"] = dict.fromkeys(model.datacollector.get_model_vars_dataframe())
    scenario = waimai.load_scenario("tiny").model_dump()
    for table in ("rules", "reward", "regulation"):
        found[f"market.{table}"] = dict.fromkeys(key for key in scenario[table] if hasattr(getattr(market, table), key))
    documented = {"Zones": ["zones", "usual_orders"], "Dispatch": ["market"], "Shift": ["actions", "features"]}
    for kind, names in documented.items():
        name = f"waimai/{kind}-v0"
        env = gymnasium.make(name, scenario="tiny", settings=cases.ENVIRONMENTS[name]).unwrapped
        env.reset(seed=0)
        found[name] = dict.fromkeys(one for one in names if hasattr(env, one))
        found[name]["__init__"] = parameters(type(env))
    return found


def commands():
    """Each command's flags, as its help has them: whether they take a value, and their defaults."""
    listing = actions.command("--help")
    names = re.findall(r"(?m)^  ([a-z]\S*)", listing.partition("Commands:")[2])
    return {"waimai": flags(listing)} | {name: flags(actions.command(name, "--help")) for name in names}


def flags(text):
    arguments, _, options = text.partition("Commands:")[0].partition("Options:")
    found = {"required arguments": len(re.findall(r"\[required]", arguments))}
    for entry in re.split(r"(?m)^  (?=-)", options)[1:]:
        words = re.split(r"\s{2,}", entry)[0].split()
        default = re.search(r"\[default: (.*?)]", " ".join(entry.split()))
        for word in words:
            if word.startswith("-"):
                takes_value = not words[-1].startswith("-")
                found[word.rstrip(",")] = {"takes a value": takes_value, "default": default and default[1]}
    return found


def settings():
    """Every scenario key with its default, and what each bundled scenario changes."""
    Path("bare.toml").write_text("[map]\ngenerated = true\nextent = [114.04, 22.52, 114.07, 22.545]\n", "utf-8")
    defaults = resolved("bare.toml")
    changed = {"nested tables": resolved("bare.toml", NESTED)}
    Path("bare.toml").unlink()
    changed |= {name: resolved(name) for name in waimai.catalogue()["scenarios"]}
    found = {"defaults": defaults}
    for name, own in changed.items():
        found[name] = {key: value for key, value in own.items() if (key, value) not in defaults.items()}
    return found


def resolved(scenario, overrides=None):
    flat = cases.dotted(waimai.load_scenario(scenario, overrides).model_dump(mode="json"))
    del flat["description"]
    return flat


def names():
    listed = {kind: dict.fromkeys(entries) for kind, entries in waimai.catalogue().items()}
    return listed | {"__all__": dict.fromkeys(waimai.__all__), "Pairs.FIELDS": _fields()}


def _fields():
    return {part: list(fields) for part, fields in waimai.Pairs.FIELDS.items()}


def shipped_weights():
    """The tensors and metadata of each file of `attention` and `lookahead`, by its name."""
    source = Path(waimai.__file__).parent
    folders = [source, source.parent / "policies"]  # In a clone, the policies lie beside the package's own folder.
    found = {}
    for path in (path for folder in folders for path in folder.rglob("*.safetensors")):
        if not {"attention", "lookahead"} & set(path.parts[-3:]):  # Later policies' files may have the same names.
            continue
        arrays, metadata = actions.read_weights(path)
        shapes = {name: [str(array.dtype), *array.shape] for name, array in arrays.items()}
        found[path.name] = {"tensors": shapes, "metadata": metadata}
    return found


PARTS = {
    "signatures": signatures,
    "attributes": attributes,
    "commands": commands,
    "settings": settings,
    "names": names,
    "shipped_weights": shipped_weights,
}
