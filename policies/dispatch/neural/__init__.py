"""Acting and training for any network that scores and prices pairs."""
