"""Comparing today's JSON with what a release printed."""


def only_keys_of(then, now):
    """Leaves out the fields that have been added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: only_keys_of(then[key], now[key]) for key in then if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(only_keys_of, then, now))
    return now
