"""Workbench. Its public interface is the command, its files and the names in `__all__`."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["InputError", "Result", "compare", "measure"]

# Here, because the first module that locks a file would fail as it is imported.
if sys.platform == "win32":
    print("Workbench needs Linux or macOS. On Windows, install it inside WSL.", file=sys.stderr)
    sys.exit(2)

if TYPE_CHECKING:
    from workbench.api.calls import compare, measure
    from workbench.api.result import Result
    from workbench.common.errors import InputError
else:
    _HOMES = {"InputError": "common.errors", "Result": "api.result"}

    def __getattr__(name: str) -> object:
        """Imports a name when it is first used, so that `import workbench` is quick."""
        if name not in __all__:
            raise AttributeError(f"module 'workbench' has no attribute {name!r}")
        return getattr(import_module(f"workbench.{_HOMES.get(name, 'api.calls')}"), name)
