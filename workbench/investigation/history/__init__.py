"""The versions of an arm that were measured, and any two batches row by row."""
