"""The page on which a person says which of two clips is better."""
