"""Where a dataset passes and fails: read from the store, as parts of a page and as JSON."""
