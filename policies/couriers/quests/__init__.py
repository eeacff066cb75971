"""Couriers who pursue a quest: options, meta-controllers, and the induction of a hidden rule.

A quest's rule is a reward machine: an automaton whose edges are conditions on events. An option is a policy that makes
one condition true, and a meta-controller picks which option to run. docs/quests.md describes the method.

Acting needs only numpy, and is in `behaviours`, `policy`, `library` and `q_values`. The other modules train.
"""
