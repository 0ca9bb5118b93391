"""Writes new scenario files, and changes those that a person wrote."""
