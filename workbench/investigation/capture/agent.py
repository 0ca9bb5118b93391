"""Writes the scenario of a program that `record` ran, with a case that replays one trace."""

import copy
import os
import shlex
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote_plus

from workbench.common.places import name_within
from workbench.common.secrets import MASK
from workbench.common.text import one_line, shown
from workbench.importers.logs.conversation import Conversation, conversation_in
from workbench.importers.logs.log import Log, LoggedCall
from workbench.investigation.capture.case import Captured, Wanted, new_scenario_path
from workbench.investigation.capture.recording import replayed_case
from workbench.investigation.record.providers import (
    RecordedProgram,
    makers_price,
    program_behind,
    tables_in,
)
from workbench.scenario.scripts import looks_like_a_script
from workbench.scenario.settings import ProviderKeys
from workbench.scenario.writing.new_files import NewFiles
from workbench.wire.model import Json

_THE_PROMPT = '"$(cat)"'


def program_of(log: Log, call: LoggedCall, root: Path) -> RecordedProgram | None:
    """The program that made this call, if `record` ran it in this investigation."""
    return program_behind(root, log.file_of(call), log.logged_at(call))


def as_agent(
    log: Log, live: LoggedCall, wanted: Wanted, root: Path, file: Path | None, cap: Decimal
) -> Captured:
    """Writes a new scenario that runs `program_of` the call, and is live from that call."""
    program = program_of(log, live, root)
    assert program
    files = NewFiles(new_scenario_path(file, "agent").resolve())
    folder, trace = root / program.folder, [conversation_in(log, x) for x in log.trace_of(live)]
    paths = filter(os.path.isfile, (folder / word for word in program.command))
    scripts = [x for x in paths if root in x.parents and looks_like_a_script(x)]
    given = _prompt_among(program.command[1:], trace[0])
    case, made = replayed_case(log, live, wanted, files, None, given)
    words = [_THE_PROMPT if given and x == given else shlex.quote(x) for x in program.command]
    place = name_within(files.folder, folder)
    place = "" if place == "." else f"/{shlex.quote(place)}"
    keys = {
        "runner": "command",
        "command": f'cd "$WORKBENCH_SCENARIO_DIR"{place} && {" ".join(words)}',
        "files": list(map(files.path, scripts)) or None,
        "pass_env": program.pass_env or None,
        "budget_usd": cap,
        "gateway": _gateway(program, trace, root, files),
        "case": [case],
    }
    with files.saved(keys):
        return replace(made, next=[*_to_check(files.file, given), *made.next])


def _prompt_among(arguments: list[str], first: Conversation) -> str:
    """The argument that the program sent: as the whole message, or as several words within it."""
    sent = str(first.turns[-1]["content"])
    found = (x for x in arguments if x == sent or (len(x.split()) > 1 and x in sent))
    return max(found, key=len, default="")


def _gateway(
    program: RecordedProgram, trace: list[Conversation], root: Path, files: NewFiles
) -> Json:
    """The [gateway] that it ran behind, with the price at which a proxy's calls were counted."""
    gateway = copy.deepcopy(program.gateway)
    for table in tables_in(gateway):
        runner = table.get("runner", ProviderKeys().runner)
        if runner == "local" and (weights := root / table.get("model", "")).is_file():
            table["model"] = files.path(weights)
        if "base_url" in table and "price" not in table:
            arms = [x.settings | table for x in trace if x.settings["runner"] == runner]
            prices = [found["price"] for found in map(makers_price, arms) if found]
            # One price stands for all its models, and the cap holds only with the dearest.
            table["price"] = {x: max(y[x] for y in prices) for x in prices[0]} if prices else None
    return gateway


def _to_check(file: Path, given: str) -> list[str]:
    said = f'The case\'s `prompt` stands in for the argument "{one_line(given, 60)}".'
    if not given:
        said = (
            "Each run gives the case's `prompt` on stdin, and grades what is printed by the end. "
            "If the program is a server, or takes its input in another way, change the line "
            f"`command` in {shown(file)} to one that answers once, as in `python ask.py "
            f"{_THE_PROMPT}`."
        )
    masked = f"In {shown(file)}, a secret is masked as {MASK}. Read it from a variable instead."
    return [said, *[masked] * (MASK in unquote_plus(file.read_text()))]
