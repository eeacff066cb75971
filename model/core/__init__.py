"""The Mesa model, its couriers and orders, and the round that moves them."""
