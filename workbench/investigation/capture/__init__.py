"""Makes cases, datasets and recordings of calls that were logged or stored."""
