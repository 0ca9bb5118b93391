"""promptdiff's JSON scenarios, read into the same Scenario as our own."""
