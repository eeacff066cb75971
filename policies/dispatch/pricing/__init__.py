"""Prices from a network that learns how couriers answer offers.

`history.py` remembers a run's offers, and `features.py` describes jobs by that and the market. `network.py` turns the
features into the parameters of the curves in `formulas.py`, on which `curves.py` finds the best prices, with
`kernel.py`. `examples.py` labels the offers of a finished episode, and `learner.py` fits the network to them.

Those parts serve any policy. `pricer.py` makes the pricer `learned` of them, and `trainer.py` trains that alone.
"""
