"""Imported by the process that `forked.py` forks from, so that no fork repeats this work."""

import gc
import pkgutil
from importlib import import_module

import tests.support.forked  # noqa: F401
import workbench
from workbench.cli import _parser
from workbench.common.validation import Strict
from workbench.evidence.design import BASELINE, PROPOSED, CaseDesign, Design
from workbench.evidence.verdicts import build_rules

_LIBRARIES = ("anyio._backends._asyncio", "httpcore", "scipy.stats", "aiohttp.web")
# The first three are programs, and no fork needs the others.
_LEFT_OUT = ("__main__", "cli.background", "sandbox.python_startup", "samples", "tui")


def _import_all_of(package):
    for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if found.name.removeprefix("workbench.") not in _LEFT_OUT:
            module = import_module(found.name)
            if found.ispkg:
                _import_all_of(module)


def _all_kinds_of(base):
    return [kind for child in base.__subclasses__() for kind in (child, *_all_kinds_of(child))]


gc.disable()
for library in _LIBRARIES:
    import_module(library)
_import_all_of(workbench)
for model in _all_kinds_of(Strict):  # Each builds its validator when it is first used.
    model.model_rebuild()
_parser()
build_rules(Design("test", (BASELINE, PROPOSED), (CaseDesign("usual", "target", ""),)))
gc.freeze()  # A collection in a fork would copy every page.
gc.enable()
