"""The parts of a request that can be cut into pieces and put together again."""
