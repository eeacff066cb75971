"""The settings of a simulation, as the tables of a scenario file."""
