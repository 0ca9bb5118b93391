"""Workbench. Its public interface is the command and its files; these modules are internal."""

import sys

__version__ = "0.1.0"

# Here, because the first module that locks a file would fail as it is imported.
if sys.platform == "win32":
    print("Workbench needs Linux or macOS. On Windows, install it inside WSL.", file=sys.stderr)
    sys.exit(2)
