"""Starts an investigation: an empty one, or the demo."""

import shutil
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from workbench.common.atomic import written
from workbench.common.errors import InputError, SetupError
from workbench.common.places import NOTEBOOK, root_for
from workbench.common.text import shown
from workbench.common.toml_writer import toml_lines
from workbench.common.variables import ask_git_to_ignore_keys
from workbench.investigation.authoring.answers import check_runnable
from workbench.investigation.authoring.own_code import OwnCode
from workbench.notebook import file as notebook
from workbench.runners.extras import check_installed
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.writing.new_files import free_path
from workbench.store import batches
from workbench.store.database import Store

SAMPLES = Path(__file__).parents[2] / "samples"
_USUAL_CAP = Decimal("2.00")
_FOR_OWN_CODE = """\
# One experiment. `workbench plan {name}` checks it and spends nothing.

# The most that this scenario may ever spend, over all its batches.
budget_usd = {cap}

# {about}
{arm}
# The most that one run can cost, or 0 if it is free. The cap holds only if this is true.
{limit}
{more}

# With no graders, `workbench measure {name}` gathers replies for you to read.
[[case]]
name = "first"
kind = "target"
prompt = "My order has not arrived. Where is it?"
# graders = [{{ not_contains = "sorry" }}]

# For a file of inputs, write these in place of `prompt` and `graders`:
# dataset = "tickets.csv"
# prompt = "{{{{ticket}}}}"
# graders = [{{ answer = "{{{{expected}}}}" }}]
"""
_GATEWAY = """\
# A gateway caps, prices and records each model call that your code makes.
# [gateway]
# runner = "openai"   # or anthropic"""
_HINTS = {
    "python": {
        "about": "The function gets the prompt, and returns the reply. Its imports are tracked.\n"
        '# List any prompt file that it reads, as in files = ["prompt.md"].',
        "more": _GATEWAY,
    },
    "command": {
        "about": "The program reads the prompt from stdin, and prints the reply. It starts in an\n"
        "# empty folder, so name your files from $WORKBENCH_SCENARIO_DIR.",
        "more": _GATEWAY,
    },
    "http": {
        "about": "Make `body` the JSON that your service takes. {{prompt}} is the case's prompt.",
        "more": """\
# reply = "data.answer"   # The JSON path of the reply. Without it, the whole answer is graded.
# cost = "usage.usd"      # The JSON path of its cost. Without it, a run costs `max_run_usd`.
# headers_env = { x-api-key = "SHOP_KEY" }   # The variable's name, never the key.""",
    },
}


def start_empty(
    folder: Path, question: str, cap: Decimal, own: OwnCode | None = None
) -> list[Path]:
    """Returns the files written, the notebook first. It never replaces one."""
    if (folder / NOTEBOOK).exists():
        raise InputError(
            f"{shown(folder / NOTEBOOK)} exists already. Run `workbench` to open it.",
            file=folder / NOTEBOOK,
        )
    _refuse_to_split_off(folder)
    files = [_scenario_for(own, folder, cap)] if own else _starter(folder)
    notebook.create(folder, question, cap)
    return [folder / NOTEBOOK, *files]


def _starter(folder: Path) -> list[Path]:
    """Copies the starter's files and returns them, unless the folder has its own scenario.toml."""
    has_its_own = (folder / "scenario.toml").exists()
    return [] if has_its_own else _copy_missing(SAMPLES / "starter", folder)


def _scenario_for(own: OwnCode, folder: Path, cap: Decimal) -> Path:
    """Writes a commented scenario that runs the user's code. Nothing stays unless it can run."""
    file, keys = free_path(folder, "scenario", ".toml"), own.keys(Path.cwd(), folder)
    limit = toml_lines({"max_run_usd": keys.pop("max_run_usd")})
    arm, hints = toml_lines(keys), _HINTS[own.runner]
    budget = f"{min(cap, _USUAL_CAP):f}"
    text = _FOR_OWN_CODE.format(name=file.name, cap=budget, arm=arm, limit=limit, **hints)
    with written({file: text}):
        check_runnable(load_scenario(file))
    return file


def start_demo(folder: Path) -> None:
    """Copies the demo into the folder, unless it is there already."""
    source = SAMPLES / "demo"
    try:
        check_installed()
    except SetupError as error:
        raise InputError(f"The demo cannot run: {error}") from None
    if (folder / NOTEBOOK).exists() and all((folder / f.name).exists() for f in source.iterdir()):
        return
    if clash := next((f.name for f in source.iterdir() if (folder / f.name).exists()), None):
        raise InputError(
            f"{shown(folder)} already has its own {clash}. Name another folder.", file=folder
        )
    _copy_missing(source, folder)
    ask_git_to_ignore_keys(folder)


def _refuse_to_split_off(folder: Path) -> None:
    """Refuses a new notebook that would cut a scenario off from what it has spent."""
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
                "here would start its cap afresh. Work in that one, or name another folder.",
                file=file,
            )


def _copy_missing(source: Path, folder: Path) -> list[Path]:
    copied = []
    for file in sorted(source.rglob("*")):
        target = folder / file.relative_to(source)
        if file.is_file() and "__pycache__" not in file.parts and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            copied.append(Path(shutil.copyfile(file, target)))
    return copied
