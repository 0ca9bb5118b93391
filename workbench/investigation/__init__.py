"""The notebook, the store and the scenario files, read together."""
