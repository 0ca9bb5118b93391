"""Schedules a batch: reserve, run, grade, record, stop."""
