"""Runs any batch: reserve, run, store, grade, stop."""
