"""Makes a supported hypothesis's proposed arm the baseline."""
