"""Reads logs and traces of model calls, and puts each call in a scenario's terms."""
