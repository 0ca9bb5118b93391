"""`workbench.measure` and `workbench.compare`: batches that a Python program starts."""
