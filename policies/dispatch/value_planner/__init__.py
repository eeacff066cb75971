"""`value-planner`: the planner of `rolling`, with a learned terminal value for each route.

`policy.py` runs a round, in which `network.py` values the places that `features.py` describes by the recent
`demand.py`. `trainer.py` fits the network to the `returns.py` of the virtual couriers of `virtual.py`, who earn the
orders' costs of `marginal.py`.
"""
