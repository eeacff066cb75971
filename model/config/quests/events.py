"""The events of a courier's shift, and conditions on them.

An event is the set of words that are true of one moment, such as {"picked", "centre"}.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from waimai.model.errors import suggest

Event = frozenset[str]
Trace = Sequence[Event]
"""The events of one shift, in order."""

PICKED = Event({"picked"})
ON_TIME = Event({"delivered", "on_time"})
LATE = Event({"delivered", "late"})
ARRIVED = Event({"arrived"})  # At the end of a ride without an order.
REFUSED = Event({"refused"})
STATION = Event({"station"})
FLAT = Event({"flat"})
HOME = Event({"home"})

_HAPPENINGS = ("picked", "delivered", "on_time", "late", "arrived", "refused", "station", "flat")
WORDS = (*_HAPPENINGS, "home")
"""Every word of an event but the names of zones."""


def possible_events(zones: Sequence[str], *, batteries: bool) -> tuple[Event, ...]:
    """Every event that can happen. A place lies in one zone or none, and is near home or not."""
    in_zone = [Event()] + [Event({name}) for name in zones]
    places = in_zone + [zone | HOME for zone in in_zone]
    events = []
    for place in places:
        events += [happening | place for happening in (PICKED, ON_TIME, LATE, ARRIVED)]
    events.append(REFUSED)
    if batteries:
        events += [STATION, FLAT]
    return tuple(events)


def in_words(words: Event) -> list[str]:
    """The words in reading order: what happened, and then where."""
    happenings = [word for word in _HAPPENINGS if word in words]
    return happenings + sorted(words - set(_HAPPENINGS))


class Condition(NamedTuple):
    """A conjunction, such as "picked and centre and not home".

    Attributes:
        true: The words that an event must have.
        false: The words that it must not have.
    """

    true: Event
    false: Event = Event()

    @classmethod
    def parse(cls, text: str, zones: Sequence[str]) -> Self:
        """Read a condition as a scenario writes it. A faulty one raises `ValueError`."""
        if re.search(r"\bor\b|\|", text):
            raise ValueError(f"{text!r} has an `or`; give each alternative an edge of its own")
        known = (*WORDS, *zones)
        true: set[str] = set()
        false: set[str] = set()
        for term in re.split(r"\band\b|&+", text):
            word, is_negated = re.subn(r"^(not\b|!)\s*", "", term.strip())
            if word not in known:
                raise ValueError(f"in {text!r}, {word!r} is neither an event nor a zone. {suggest(word, known)}")
            if is_negated:
                false.add(word)
            else:
                true.add(word)
        return cls(Event(true), Event(false))

    def holds(self, event: Event) -> bool:
        """Whether the event meets this condition."""
        return self.true <= event and self.false.isdisjoint(event)

    def among(self, events: Sequence[Event]) -> frozenset[Event]:
        """Those of the events that meet it. Two conditions that pick the same events mean the same."""
        return frozenset(filter(self.holds, events))

    def __str__(self) -> str:
        negated = [f"not {word}" for word in in_words(self.false)]
        return " and ".join(in_words(self.true) + negated)
