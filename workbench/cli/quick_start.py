"""Spares a command the work that Python and its libraries would do in vain as it starts."""

import atexit
import gc
import sys
from functools import cache

# About as many objects as a command's imports make, and how many it takes later to collect.
_OBJECTS_OF_IMPORTS, _OBJECTS_PER_COLLECTION = 100_000, 50_000


@cache
def start_quickly() -> None:
    """Sets the process up for its imports. Only the first call does anything."""
    gc.set_threshold(_OBJECTS_OF_IMPORTS)
    gc.callbacks.append(_skip_first_collection)
    atexit.register(gc.freeze)
    # httpx would load a command line of its own, with Click and Pygments. It does without.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


def _skip_first_collection(phase: str, details: object) -> None:
    """Keeps the objects so far out of every collection, since imports make hardly any garbage."""
    gc.callbacks.remove(_skip_first_collection)
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
