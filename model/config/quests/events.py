"""An event is the set of words that are true of one moment in a courier's shift. A condition picks out some."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from waimai.model.errors import suggest

Event = frozenset[str]
Trace = Sequence[Event]

PICKED, ON_TIME, LATE = Event({"picked"}), Event({"delivered", "on_time"}), Event({"delivered", "late"})
REFUSED, STATION, FLAT, HOME = Event({"refused"}), Event({"station"}), Event({"flat"}), Event({"home"})
ARRIVED = Event({"arrived"})  # At the end of a ride without an order.
WORDS = ("picked", "delivered", "on_time", "late", "arrived", "refused", "station", "flat", "home")


def possible_events(zones: Sequence[str], *, batteries: bool) -> tuple[Event, ...]:
    """A place lies in one zone or none, and is near home or not."""
    places = [Event(zone) | home for home in (Event(), HOME) for zone in ((), *([name] for name in zones))]
    placed = [what | place for place in places for what in (PICKED, ON_TIME, LATE, ARRIVED)]
    return (*placed, REFUSED, *(STATION, FLAT) * batteries)


def in_words(words: Event) -> list[str]:
    """What happened, and then where."""
    return [word for word in WORDS[:-1] if word in words] + sorted(words - set(WORDS[:-1]))


class Condition(NamedTuple):
    """A conjunction, such as "picked and centre and not home"."""

    true: Event
    false: Event = Event()

    @classmethod
    def parse(cls, text: str, zones: Sequence[str]) -> Self:
        known, true, false = (*WORDS, *zones), set[str](), set[str]()
        if re.search(r"\bor\b|\|", text):
            raise ValueError(f"{text!r} has an `or`; give each alternative an edge of its own")
        for part in re.split(r"\band\b|&+", text):
            negated, word = re.fullmatch(r"(?s)(not\b|!)?\s*(.*)", part.strip()).groups()  # type: ignore[union-attr]
            if word not in known:
                raise ValueError(f"in {text!r}, {word!r} is neither an event nor a zone. {suggest(word, known)}")
            (false if negated else true).add(word)
        return cls(Event(true), Event(false))

    def holds(self, event: Event) -> bool:
        return self.true <= event and self.false.isdisjoint(event)

    def among(self, events: Sequence[Event]) -> frozenset[Event]:
        """Two conditions that hold of the same events are one."""
        return frozenset(filter(self.holds, events))

    def __str__(self) -> str:
        return " and ".join([*in_words(self.true), *(f"not {word}" for word in in_words(self.false))])
