"""Who gets paid what, and what the platform can find out."""
