"""Turns a logged request, or a stored run, into a scenario or a case."""
