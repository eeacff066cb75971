"""Starting files for a user's own scenario or policy."""

import keyword
import re
from pathlib import Path

from waimai.model.errors import WaimaiError, suggest
from waimai.model.storage import atomic_write

TEMPLATES = Path(__file__).parent / "templates"
KINDS = {
    "scenario": (".toml", ["scenario"]),
    "sweep": (".toml", ["sweep"]),
    "policy": (".py", ["plain", "matcher", "network"]),
}
_IMPORTED = {"Market", "Offer", "Pairs", "Quotes"}


def new(kind: str, name: str | Path, *, template: str | None = None) -> str:
    """Write a "scenario", a "sweep" or a "policy" that runs as it is, and return the name by which it is run.

    A policy's `template` is "plain", "matcher" or "network".
    """
    if kind not in KINDS:
        raise WaimaiError(f"There is no template for a {kind!r}. {suggest(kind, KINDS)}")
    suffix, templates = KINDS[kind]
    if (template := template or templates[0]) not in templates:
        raise WaimaiError(f"There is no {kind} template {template!r}. {suggest(template, templates)}")
    path = Path(f"{str(name).removesuffix(suffix)}{suffix}").expanduser()
    if not re.fullmatch(r"\w[\w. -]*", path.name.removesuffix(suffix)):
        raise WaimaiError(f"{str(name)!r} will not do as a name. Use letters, digits, - and _, as in my_{kind}.")
    if path.exists():
        raise WaimaiError(f"{path} already exists. Choose another name.")

    class_name = "".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]+", path.stem))
    if not class_name.isidentifier() or keyword.iskeyword(class_name) or class_name in _IMPORTED:
        class_name = f"Policy{class_name}"
    words = {"NAME": path.stem, "Template": class_name}
    text = (TEMPLATES / f"{template}{suffix}").read_text("utf-8")
    with atomic_write(path) as draft:
        draft.write_text(re.sub("|".join(words), lambda found: words[found[0]], text), "utf-8")
    return str(path) if suffix == ".toml" else f"{path}:{class_name}"
