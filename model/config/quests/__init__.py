"""A quest's settings, and the automaton that they describe."""
