"""Reads, checks and fingerprints a scenario."""
