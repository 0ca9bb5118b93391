"""Makes commands start faster, by collecting less garbage and skipping a needless import."""

import atexit
import gc
import sys
from functools import cache

# The new objects that start a garbage collection: the first, which follows the imports, and others.
_OBJECTS_OF_IMPORTS, _OBJECTS_PER_COLLECTION = 100_000, 50_000


@cache
def start_quickly() -> None:
    """Sets the process up for its imports. Only the first call does anything."""
    gc.set_threshold(_OBJECTS_OF_IMPORTS)
    gc.callbacks.append(_skip_first_collection)
    atexit.register(gc.freeze)
    # This blocks httpx's own command line, which loads Click and Pygments. httpx works without it.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


def _skip_first_collection(phase: str, details: object) -> None:
    """Keeps the objects so far out of every collection, since imports make hardly any garbage."""
    gc.callbacks.remove(_skip_first_collection)
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
