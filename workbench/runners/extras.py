"""The optional packages that the embedded model needs."""

from importlib.util import find_spec

from workbench.common.errors import SetupError


def check_installed() -> None:
    if not (find_spec("xllamacpp") and find_spec("gguf")):
        raise SetupError(
            "the embedded model needs Workbench's `local` extra. Install Workbench again with "
            "[local] after its name or path, as in: pip install '.[local]'"
        )
