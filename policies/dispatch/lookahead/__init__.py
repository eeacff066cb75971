"""`lookahead`: the planner of `rolling`, with learned values and prices.

`policy.py` runs a round. `values.py` holds what is learned, `features.py` what it depends on, and `evolution.py` trains
it. `posterior.py` estimates couriers' reservation values, from which `pricing.py` finds each offer's price.
"""
