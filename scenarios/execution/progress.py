"""Telling a caller how far long work has come."""

from collections.abc import Callable

Progress = Callable[[int, int, str], None]
"""Called with the amount done, the total, and a short remark."""
