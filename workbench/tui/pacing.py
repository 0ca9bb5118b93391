"""How often slow work is done again, so that it leaves the interpreter to the keys."""

_TIMES_AS_LONG, _LONGEST_REST_S = 20, 2


def rest_after(seconds: float) -> float:
    """The seconds to wait before repeating work that took this long."""
    return min(_TIMES_AS_LONG * seconds, _LONGEST_REST_S)
