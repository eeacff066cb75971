"""How couriers choose, before a run, between three alternatives: to share their data, to withhold it, or to stay home.

A chooser makes that choice for the whole fleet. The built-in ones use Thompson sampling on a learned model of what each
alternative earns. docs/study.md describes them.
"""
