"""The page on which a person says which of two stretches of a run is better."""
