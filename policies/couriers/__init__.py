"""Code that knows couriers' private values. No dispatch policy may import it."""
