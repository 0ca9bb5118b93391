"""Reads commits and makes copies of them, for the gate and for `blame`."""
