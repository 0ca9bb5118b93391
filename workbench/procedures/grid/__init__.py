"""`measure` on a `[grid]`: every combination on the same rows, and which one to ship."""
