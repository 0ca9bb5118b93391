"""What the keys do while browsing a log."""

import asyncio
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.text import shown
from workbench.importers.logs.conversation import conversation_in
from workbench.importers.logs.listing import conditions_typed, summaries
from workbench.importers.logs.log import Log, LoggedCall
from workbench.importers.logs.sampling import sample_of
from workbench.investigation.actions import parse_usd
from workbench.investigation.authoring import answers
from workbench.investigation.capture.agent import as_agent, program_of
from workbench.investigation.capture.case import Captured, Wanted, as_case, as_scenario, sent_to
from workbench.investigation.capture.dataset import (
    CapturedRows,
    DatasetPlace,
    as_dataset,
    check_destination,
)
from workbench.investigation.capture.recording import as_recording, as_replayed_case, runs_an_agent
from workbench.notebook import file as notebook
from workbench.notebook.file import add_hypothesis
from workbench.scenario.writing.new_files import free_path, load_within
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Field, Form, PageDialog
from workbench.tui.screens.from_reading import required_rule
from workbench.tui.theme import paragraphs

_NEW, _USUAL_CAP = "a new scenario", "1.00"
_TO_REPLAY = (
    "No scenario here runs an agent yet. Once one has your `command` and a [gateway], this key "
    "also adds a case that replays the recording. `workbench schema gateway` gives its keys."
)
_RULE = Field("A good reply", choices=list(answers.RULES))
_FOR_A_NEW_SCENARIO = [
    Field("Base URL", example="optional: where to send it, if not where it was logged"),
    Field("Cap in USD", _USUAL_CAP),
]


@dataclass(frozen=True)
class Browsing:
    log: Log
    selected: LoggedCall
    search: str


def stop_if(abandoned: threading.Event) -> None:
    """Ends a thread's reading once nobody waits for it."""
    if abandoned.is_set():
        raise InputError("The reading of the log was stopped.")


async def new_case(app: BaseApp, browsing: Browsing) -> None:
    call = browsing.selected
    said = await asyncio.to_thread(conversation_in, browsing.log, call)
    fields = [
        Field("Phrase", app.screen.get_selected_text() or "", "such as: sorry"),
        _RULE,
        Field("This reply is", choices=["bad", "good"]),
        Field("Name", example="captured"),
        Field("Add it to", choices=[_NEW, *answers.scenario_files(app.root)]),
        *_FOR_A_NEW_SCENARIO,
    ]

    def submit(
        phrase: str, rule: str, reply: str, name: str, into: str, url: str, cap: str
    ) -> Captured:
        wanted = Wanted(name.strip(), required_rule(rule, phrase), reply == "good")
        if into != _NEW:
            _refuse_a_url(url)
            return as_case(said, wanted, load_within(app.root, into))
        file = free_path(app.root, wanted.name or "captured", ".toml")
        return as_scenario(sent_to(url.strip(), said), wanted, file, parse_usd(cap))

    intro = "Writes this call as a case, with its reply as an example for the rule. Nothing is run."
    if made := await app.push_screen_wait(
        Form(f"Case from record {call.number}", fields, submit, intro)
    ):
        await _report(app, f"Captured the case {made.case}.", made)


async def new_dataset(app: BaseApp, browsing: Browsing) -> None:
    log, where, left = browsing.log, conditions_typed(browsing.search), threading.Event()
    fields = [
        Field("File", "production.jsonl"),
        Field("Sample", example="optional: at most this many, at random"),
        Field("Phrase", example="optional: you can read and label replies first"),
        _RULE,
        Field("Add it to", choices=[_NEW, *answers.scenario_files(app.root)]),
        *_FOR_A_NEW_SCENARIO,
    ]

    def submit(
        file: str, size: str, phrase: str, rule: str, into: str, url: str, cap: str
    ) -> CapturedRows:
        if size.strip() and not (size.strip().isdecimal() and int(size)):
            raise InputError("The sample is a number of rows, such as 200. Leave it empty for all.")
        if into != _NEW:
            _refuse_a_url(url)
        scenario = None if into == _NEW else app.root / into
        to = DatasetPlace(app.root / file.strip(), None, scenario, parse_usd(cap), url.strip())
        check_destination(to)
        found = summaries(log, log.calls(), where, partial(stop_if, left))
        sample = sample_of(log, found, int(size) if size.strip() else None, seed=0)
        wanted = Wanted(rules={answers.RULES[rule]: phrase} if phrase else {})
        return as_dataset(log, sample, wanted, to)

    which = "each call that the search keeps" if where else "each call"
    intro = (
        f"Makes a row of {which}, without duplicates. A file that was made so gets only the new "
        "rows. A large log takes minutes."
    )
    try:
        made = await app.push_screen_wait(Form("Dataset from the log", fields, submit, intro))
    finally:
        left.set()
    if made:
        await _report(app, made.headline, made)


async def new_replay(app: BaseApp, browsing: Browsing) -> None:
    call = browsing.selected
    scenarios = await asyncio.to_thread(_agents_in, app.root)
    if await asyncio.to_thread(program_of, browsing.log, call, app.root):
        scenarios.append(_NEW)
    if not scenarios:
        file = await asyncio.to_thread(as_recording, browsing.log, call, None, app.root)
        lines = [(f"Wrote {shown(file)}.", "heading"), (_TO_REPLAY, "")]
        await app.push_screen_wait(PageDialog("Captured", paragraphs(lines)))
        return
    fields = [Field("Phrase", example="such as: sorry"), _RULE, Field("Agent", choices=scenarios)]

    def submit(phrase: str, rule: str, into: str) -> Captured:
        wanted = Wanted(rules=required_rule(rule, phrase))
        if into == _NEW:
            file = free_path(app.root, "agent", ".toml")
            return as_agent(browsing.log, call, wanted, app.root, file, parse_usd(_USUAL_CAP))
        return as_replayed_case(browsing.log, call, wanted, load_within(app.root, into))

    intro = (
        f"Adds a case to your agent's scenario. Its calls before step {call.step} are answered "
        "from this trace at no cost, and the rest are live."
    )
    if made := await app.push_screen_wait(
        Form(f"Replay trace {call.trace}", fields, submit, intro)
    ):
        await _report(app, f"Captured the case {made.case}.", made)


def _agents_in(root: Path) -> list[str]:
    found = []
    for file in answers.scenario_files(root):
        with suppress(InputError):
            found += [file] if runs_an_agent(load_within(root, file)) else []
    return found


def _refuse_a_url(url: str) -> None:
    if url.strip():
        raise InputError("A scenario that exists keeps its own address. Empty the base URL.")


async def _report(app: BaseApp, headline: str, made: Captured | CapturedRows) -> None:
    """Says what was written. A scenario that no hypothesis has is given one, to be run from."""
    lines = [(headline, "heading")]
    if made.files:
        lines.append((f"Wrote {', '.join(map(shown, made.files))}.", ""))
    steps = list(made.next)
    if made.scenario and (
        added := await asyncio.to_thread(_tie, app.root, made.scenario, made.case)
    ):
        app.select_added(added)
        steps.append(f"Added {added}. Go back, and press M to measure it or t to test it.")
    for title, items in (("Next", steps), ("Not carried over", made.not_carried)):
        if items:
            lines += [("", ""), (title, "heading"), *((each, "") for each in items)]
    await app.push_screen_wait(PageDialog("Captured", paragraphs(lines)))


def _tie(root: Path, file: Path, case: str | None) -> str | None:
    """Adds a hypothesis for a scenario that has none, and returns its id."""
    scenario = load_within(root, str(file))
    notebook.create(root)
    if any((root / x.scenario).resolve() == file.resolve() for x in notebook.read(root).hypothesis):
        return None
    does = "shows the defect" if len(scenario.arms) == 1 else "is helped by the change"
    if all(each.kind == "regression" for each in scenario.cases):
        does = "keeps passing"
    return add_hypothesis(f"The logged case {case} {does}", scenario).id
