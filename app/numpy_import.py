"""Sparing a run the import of numpy's tools for developers."""

import sys

import lazy_loader

TOOLS = ("f2py", "testing")


def put_off_numpy_tools() -> None:
    """Import them only when they are used. SciPy's `from numpy import *` would, for a twentieth of a run's time."""
    import numpy

    for name in TOOLS:
        if f"numpy.{name}" not in sys.modules:
            setattr(numpy, name, lazy_loader.load(f"numpy.{name}", suppress_warning=True))
