"""Who decides: plugin loading, hand rules, networks and their trainer."""
