"""Where programs run: a run's folder, child processes, and bubblewrap."""
