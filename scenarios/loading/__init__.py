"""Loading all that a scenario names: its map, tables, plugins and policy."""
