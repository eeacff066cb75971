"""What the page on maps takes for granted: a network that has Futian."""

from docs.setups.guide import map_server as futian_server

__all__ = ["futian_server"]
