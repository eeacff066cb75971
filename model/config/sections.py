"""What every table of settings is made of, and how a mistake in one is told."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError


def as_span(value: object) -> object:
    if not isinstance(value, list | tuple):
        return (value, value)
    if len(value) != 2:
        raise ValueError("give one number, or two as [lowest, highest]")
    return tuple(value)


def rising(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("put the lower number first")
    return span


Positive = Annotated[float, Field(gt=0, le=1e9)]
Amount = Annotated[float, Field(ge=0, le=1e9)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Minutes = Annotated[float, Field(ge=0, le=7 * 24 * 60)]
Span = Annotated[tuple[Positive, Positive], BeforeValidator(as_span), AfterValidator(rising)]
Whole = Annotated[int, Field(ge=0)]
Longitude = Annotated[float, Field(ge=-180, le=180)]
Latitude = Annotated[float, Field(ge=-90, le=90)]


class Section(BaseModel):
    """A table of settings that refuses unknown keys and wrong types."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


def explain(error: ValidationError) -> tuple[str, str]:
    """The dotted key of the first mistake, and a sentence about it. Misspelt keys go first: they cause the rest."""
    mistakes = sorted(error.errors(), key=lambda mistake: (mistake["type"] != "extra_forbidden", -len(mistake["loc"])))
    first = next((mistake for mistake in mistakes if not mistake["type"].endswith("_type")), mistakes[0])
    # Pydantic names the branch of a union as if it were a key.
    keys = [
        key
        for key in first["loc"]
        if isinstance(key, str) and not re.search(r"\[|^(constrained-)?(float|int|str|bool)$", key)
    ]
    if first["type"] == "extra_forbidden":
        return ".".join(keys), "there is no such setting."
    if first["type"] == "value_error":
        return ".".join(keys), re.sub(r"(?<![.?])$", ".", str(first["ctx"]["error"]))
    if first["type"] == "missing":
        return ".".join(keys), "this is missing; add it."
    wanted = re.sub(r"^\w+ should", "it must", first["msg"]).replace("dictionary or instance", "table")
    return ".".join(keys), f"{first['input']!r} will not do: {wanted}."
