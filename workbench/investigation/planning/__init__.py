"""Says what a batch will cost and can find, before anything is spent."""
