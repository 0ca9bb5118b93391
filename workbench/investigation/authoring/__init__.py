"""Writes investigations, scenarios and cases from a person's answers."""
