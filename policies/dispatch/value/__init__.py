"""`value`: assignment by learned post-decision values. docs/value.md explains the method.

`policy.py` runs a round. `candidates.py` lists the jobs that are worth weighing: `nearest.py` finds each order's
couriers, `partners.py` its bundles, and `insertion.py` and `reordering.py` their routes. `courier_values.py` and
`order_values.py` ask the networks what they are worth, `actor.py` answers, and `assignment.py` chooses among them. In
training, `experience.py` turns a finished episode into examples, and `trainer.py` learns from those.
`explanation.py` tells the viewer why a round was decided as it was.
"""
