"""Starts an investigation: an empty one, or the demo."""

import shutil
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from workbench.common.errors import InputError, SetupError
from workbench.common.places import NOTEBOOK, root_for
from workbench.common.text import shown
from workbench.common.variables import ask_git_to_ignore_keys
from workbench.notebook import file as notebook
from workbench.runners.extras import check_installed
from workbench.store import batches
from workbench.store.database import Store

SAMPLES = Path(__file__).parents[2] / "samples"


def start_empty(folder: Path, question: str, cap: Decimal) -> list[Path]:
    """Returns the files written. It never replaces one."""
    if (folder / NOTEBOOK).exists():
        raise InputError(f"{shown(folder / NOTEBOOK)} exists already. Run `workbench` to open it.")
    _refuse_to_split_off(folder)
    written = _copy_missing(SAMPLES / "starter", folder)
    notebook.create(folder, question, cap)
    return [folder / NOTEBOOK, *written]


def start_demo(folder: Path) -> None:
    """A folder that already holds the demo is left as it is."""
    source = SAMPLES / "demo"
    try:
        check_installed()
    except SetupError as error:
        raise InputError(f"The demo cannot run: {error}") from None
    if (folder / NOTEBOOK).exists() and all((folder / f.name).exists() for f in source.iterdir()):
        return
    if clash := next((f.name for f in source.iterdir() if (folder / f.name).exists()), None):
        raise InputError(f"{shown(folder)} already has its own {clash}. Name another folder.")
    _copy_missing(source, folder)
    ask_git_to_ignore_keys(folder)


def _refuse_to_split_off(folder: Path) -> None:
    """A notebook between a scenario and its investigation would start that scenario's cap anew."""
    root, folder = root_for(folder), folder.resolve()
    if root == folder:
        return
    with closing(Store(root, create=False)) as store:
        files = {batch.file for batch in batches.select(store, "cost > 0")}
    files |= {finding.scenario for finding in notebook.read(root).findings if finding.cost_usd}
    for file in sorted(root / name for name in files):
        if folder in file.parents and file.exists():
            raise InputError(
                f"{shown(file)} has spent money in the investigation in {root}, and a notebook "
                "here would start its cap afresh. Work in that one, or name another folder."
            )


def _copy_missing(source: Path, folder: Path) -> list[Path]:
    written = []
    for file in sorted(source.rglob("*")):
        target = folder / file.relative_to(source)
        if file.is_file() and "__pycache__" not in file.parts and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            written.append(Path(shutil.copyfile(file, target)))
    return written
