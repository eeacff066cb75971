"""What a policy sees and decides: the `Market`, quotes, offers and their checks."""
