"""What every table of settings is made of, and how a mistake in one is put into words."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    ValidationError,
    field_validator,
    model_serializer,
)

# Sizes between which a number can be multiplied and divided by others, and stay within a single-precision float.
SMALLEST = 1e-20
LARGEST = 1e20
NO_SUCH_SETTING = "there is no such setting."
# Pydantic names the branch of a union as if it were a key: "constrained-float", "list[Period]".
_UNION_BRANCH = re.compile(r"\[|^(constrained-)?(float|int|str|bool)$")


def as_span(value: object) -> object:
    """Read one number, or a list of two, as a pair of the lowest and the highest."""
    if not isinstance(value, list | tuple):
        return (value, value)
    if len(value) != 2:
        raise ValueError("give one number, or two as [lowest, highest]")
    return tuple(value)


def rising(span: tuple[float, float]) -> tuple[float, float]:
    """Refuse a span whose higher number comes first."""
    if span[0] > span[1]:
        raise ValueError("put the lower number first")
    return span


Positive = Annotated[float, Field(gt=0, le=1e9)]
Amount = Annotated[float, Field(ge=0, le=1e9)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Whole = Annotated[int, Field(ge=0, le=10**9)]
# Memory is set aside for each of these at once.
Shortlist = Annotated[int, Field(ge=1, le=100_000)]
Width = Annotated[int, Field(ge=1, le=8192)]
Batch = Annotated[int, Field(ge=1, le=1_000_000)]
Replay = Annotated[int, Field(ge=1, le=100_000_000)]
MOST_SEEDS = 100_000
SeedCount = Annotated[int, Field(ge=1, le=MOST_SEEDS)]
"""A number of episodes whose seeds are all drawn, or whose tasks are all listed, before the first is played."""
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Minutes = Annotated[float, Field(ge=0, le=7 * 24 * 60)]
Span = Annotated[tuple[Positive, Positive], BeforeValidator(as_span), AfterValidator(rising)]
Longitude = Annotated[float, Field(ge=-180, le=180)]
Latitude = Annotated[float, Field(ge=-90, le=90)]

_Value = TypeVar("_Value")
_ADDED = "added after the first release"
Added = Annotated[_Value, _ADDED]
"""A setting that the first release lacked, and whose default is that release's behaviour.

It is saved and hashed only where it differs from its default. Sweeps, studies and trainings are found again by a hash
of their settings, so those begun without the setting still resume.
"""
WITH_ADDED_DEFAULTS = {"added_defaults": True}
"""The context of a `model_dump` that leaves none of those out."""


class Section(BaseModel):
    """A table of settings that refuses unknown keys and wrong types."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*")
    @classmethod
    def _check_magnitude(cls, value: Any) -> Any:
        for number in value if isinstance(value, list | tuple) else [value]:
            if isinstance(number, float) and 0 < abs(number) < SMALLEST:
                raise ValueError(f"{number!r} is too near 0 to compute with; give at least {SMALLEST:g}")
            if isinstance(number, float) and abs(number) > LARGEST:
                raise ValueError(f"{number!r} is too large to compute with; give at most {LARGEST:g}")
        return value

    @model_serializer(mode="wrap")
    def _leave_out_added_defaults(
        self, serialize: SerializerFunctionWrapHandler, info: SerializationInfo
    ) -> dict[str, Any]:
        settings = serialize(self)
        if info.context == WITH_ADDED_DEFAULTS:
            return settings
        for name, field in type(self).model_fields.items():
            if _ADDED in field.metadata and getattr(self, name) == field.default:
                settings.pop(name, None)
        return settings


def explain(error: ValidationError) -> tuple[str, str]:
    """The dotted key of the most telling mistake, and a sentence about it."""
    # A misspelt key goes first, as it causes the rest. Then the deepest: in a union, that is the branch that was meant.
    mistakes = sorted(error.errors(), key=lambda mistake: (mistake["type"] != "extra_forbidden", -len(mistake["loc"])))
    of_right_type = [mistake for mistake in mistakes if not mistake["type"].endswith("_type")]
    mistake = (of_right_type or mistakes)[0]
    key = ".".join(part for part in mistake["loc"] if isinstance(part, str) and not _UNION_BRANCH.search(part))

    if mistake["type"] == "extra_forbidden":
        return key, NO_SUCH_SETTING
    if mistake["type"] == "missing":
        return key, "this is missing; add it."
    if mistake["type"] == "value_error":
        sentence = str(mistake["ctx"]["error"])
        return key, sentence if sentence.endswith((".", "?")) else f"{sentence}."
    if mistake["type"] == "list_type" and isinstance(mistake["input"], str):
        return key, f"""{mistake["input"]!r} will not do: it must be a valid list, with any text quoted, as in ["a"]."""
    wanted = re.sub(r"^\w+ should", "it must", mistake["msg"]).replace("dictionary or instance", "table")
    return key, f"{mistake['input']!r} will not do: {wanted}."
