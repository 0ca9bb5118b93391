"""Writes the scenario of a program that `record` ran, with a case that replays one trace."""

import copy
import json
import os
import shlex
from dataclasses import replace
from decimal import ROUND_CEILING, Decimal
from pathlib import Path
from urllib.parse import unquote_plus

from workbench.common.money import ZERO
from workbench.common.places import name_within
from workbench.common.secrets import MASK
from workbench.common.text import one_line, shown
from workbench.importers.logs.conversation import Conversation, conversation_in
from workbench.importers.logs.log import Log, LoggedCall
from workbench.investigation.capture.case import Captured, Wanted, new_scenario_path
from workbench.investigation.capture.own_prompt import file_holding
from workbench.investigation.capture.recording import replayed_case
from workbench.investigation.record.providers import (
    RecordedProgram,
    makers_price,
    program_behind,
    tables_in,
)
from workbench.runners.base import DEFAULT_MAX_RUN_USD
from workbench.runners.prices import DEFAULT_MAX_TOKENS, Pricing, declared, listed
from workbench.scenario.scripts import looks_like_a_script
from workbench.scenario.settings import Price, ProviderKeys
from workbench.scenario.writing.new_files import NewFiles
from workbench.wire.model import Json, Usage
from workbench.wire.table import PROVIDERS

_THE_PROMPT = '"$(cat)"'
_ROOM = 5  # A run may take more steps than the recorded one did.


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
    # Then an edit of a prompt is seen, and `adopt` can make one.
    prompts = filter(None, (file_holding(x, root) for x in dict.fromkeys(y.system for y in trace)))
    gateway = _gateway(program, trace, root, files)
    given = _prompt_among(program.command[1:], trace[0])
    case, made = replayed_case(log, live, wanted, files, None, given)
    words = [_THE_PROMPT if given and x == given else shlex.quote(x) for x in program.command]
    place = name_within(files.folder, folder)
    place = "" if place == "." else f"/{shlex.quote(place)}"
    keys = {
        "runner": "command",
        "command": f'cd "$WORKBENCH_SCENARIO_DIR"{place} && {" ".join(words)}',
        "files": list(map(files.path, dict.fromkeys([*scripts, *prompts]))) or None,
        "pass_env": program.pass_env or None,
        "budget_usd": cap,
        "max_run_usd": _run_limit(trace, gateway),
        "gateway": gateway,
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


def _run_limit(trace: list[Conversation], gateway: Json) -> Decimal | None:
    """Several times the most that the trace's calls could cost, if that is under the default.

    A plan counts every run at its limit until one has been billed.
    """
    worst = ZERO
    for said in trace:
        # A call with an image is reserved at the model's whole context.
        if said.had_images or not (pricings := _pricings(said.settings, gateway)):
            return None
        sent = json.dumps([said.system, said.turns, said.settings["params"]], default=str)
        embedded = json.dumps([asked for asked, _ in said.embeddings])
        # A token has at least one byte.
        usage = Usage(
            len(sent) + len(embedded), said.settings.get("max_tokens") or DEFAULT_MAX_TOKENS
        )
        worst += max(pricing(usage) for pricing in pricings)
    limit = (worst * _ROOM).quantize(Decimal("0.01"), ROUND_CEILING)
    return limit if 0 < limit < DEFAULT_MAX_RUN_USD else None


def _pricings(arm: Json, gateway: Json) -> list[Pricing]:
    """Each price at which the gateway may count a call: its tables' own, and the listed one."""
    prices = [Price(**x["price"]) for x in tables_in(gateway) if x.get("price")]
    pricings = [declared(x) for x in prices if None not in (x.input, x.output)]
    provider = PROVIDERS.get(arm["runner"])
    known = provider and listed(arm["model"] or "", provider, arm["base_url"])
    return [*pricings, known] if known else pricings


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
