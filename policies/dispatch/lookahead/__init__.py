"""`lookahead`: the planner of `rolling`, with learned values and prices.

`policy.py` runs a round. `values.py` holds what is learned, `features.py` what it depends on, and `evolution.py` trains
it. `pricing.py` finds each offer's price, from an estimate of the courier's reservation value.
"""
