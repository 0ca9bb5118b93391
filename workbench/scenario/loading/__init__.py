"""Reads a scenario's files, merges them, and refuses their mistakes."""
