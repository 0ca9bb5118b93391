"""Every command of the main screen, and which is the natural next step.

Only the commands that most jobs need have a key. The palette has all, and one more key does
whichever is offered as the next step.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from workbench.common.doubts import Doubt
from workbench.common.next_steps import Action, Advice, NextStep
from workbench.common.text import count
from workbench.procedures.presenting.panel import READ_THE_RUNS, TRY_A_FIX
from workbench.tui.snapshot import Snapshot

if TYPE_CHECKING:
    from workbench.investigation.hypothesis_status import Standing
    from workbench.scenario.model import Scenario

NEXT_STEP_KEY = "greater_than_sign"
# Each sentence must fit on a line of the smallest screen.
_ANOTHER_FIX = NextStep.to("branch", "try another fix")
_LOOK_FOR_A_FIX = NextStep.to("improve", "look for a fix")
_REPORT = NextStep.to("report", "write a report")
_FRESH_RUNS = NextStep.to("test", "confirm it on fresh runs")
_AFTER_A_STOP = {
    "budget": NextStep.to("topup", "top up and go on"),
    "errors": NextStep.to("resume", "resume once that is mended"),
    "interrupted": NextStep.to("resume", "resume"),
}


@dataclass(frozen=True)
class Needs:
    """What must be on show for a command to work, and what to say if it is not."""

    holds: Callable[[Snapshot], object]
    otherwise: str


@dataclass(frozen=True)
class Command:
    key: str  # Empty if it has none.
    action: str  # A module under tui/actions, and a coroutine function in it.
    title: str
    help: str
    needs: Needs = Needs(lambda shown: shown.investigation, "The notebook is not loaded yet.")


_NOTHING = Needs(lambda _: True, "")
_HYPOTHESIS = Needs(lambda s: s.standing, "Select a hypothesis first, or press a to add one.")
_HYPOTHESES = Needs(lambda s: s.hypotheses, "There are no hypotheses yet. Press a to add one.")
_CHANGE = Needs(lambda s: s.standing or (s.batch and s.batch.design.grid), _HYPOTHESIS.otherwise)
_RIVALS = Needs(lambda s: len(s.hypotheses) > 1, "A race needs two hypotheses. Press b to branch.")
_SCENARIO = Needs(
    lambda s: s.standing or s.scenario or s.batch, "Select a hypothesis or a scenario first."
)
_OWN_SCENARIO = Needs(lambda s: s.standing or s.scenario, _SCENARIO.otherwise)
_BATCH = Needs(lambda s: s.batch, "No runs are stored for this yet. Press t or M.")
_BATCHES = Needs(lambda s: s.investigation and s.investigation.batches, "Nothing has run yet.")
_LIVE = Needs(lambda s: s.live, "No batch is running.")
_ENDED = Needs(lambda s: s.batch and not s.batch.alive, "Select a batch that has ended.")
_UNFINISHED = Needs(
    lambda s: any(x.unfinished for x in s.together), "This batch needs no resuming."
)
_CAPPED = Needs(
    lambda s: not s.batch.own_budget if s.batch else _OWN_SCENARIO.holds(s),
    "Select a hypothesis or a batch first. The gate's cap is the base's, and has no top-up.",
)
_WORSE = Needs(lambda s: s.offers.worse, "Select a batch in which the gate found a worse case.")
_PULL_REQUEST = Needs(
    lambda s: s.offers.pull_request and _ENDED.holds(s),
    "Select a batch of `workbench gate --pr N` that has ended.",
)
_ROWS = Needs(
    lambda s: s.offers.datasets,
    "No rows are stored for this. Select a batch that ran a `dataset` or a `cases_file` here. "
    "For a grid's or a search's, press c and open a line.",
)
_CULPRIT = Needs(
    lambda s: s.offers.savable,
    "No culprit is on show with a prompt or input to save. Choose Blame (ctrl+p) first.",
)

# fmt: off
_EVERY_COMMAND = (
    Command("a", "hypotheses.add", "Add", "Add a hypothesis, tied to a scenario"),
    Command("b", "hypotheses.branch", "Branch", "Try a fix, as a hypothesis of its own",
            _OWN_SCENARIO),
    Command("", "adding.add_case", "New case", "Add a case, a grader or a judge to its scenario",
            _SCENARIO),
    Command("", "hypotheses.note", "Note", "Add a note to this hypothesis", _HYPOTHESIS),
    Command("", "hypotheses.set_aside", "Set aside", "Set it aside, with a reason",
            _HYPOTHESIS),
    Command("K", "hypotheses.adopt", "Adopt", "Keep its change: write it to the baseline",
            _CHANGE),
    Command("e", "files.edit", "Edit", "Open a scenario, prompt or grader in $EDITOR",
            _NOTHING),
    Command("", "logs.open_log", "Open a log", "Browse a log or trace, and make cases of it"),
    Command("d", "files.difference", "Difference", "See how the two arms differ", _SCENARIO),
    Command("i", "views.details", "Details", "Read the full finding, attempts and notes",
            _SCENARIO),
    Command("t", "planning.test", "Test", "See the plan, then test this hypothesis",
            _HYPOTHESIS),
    Command("M", "planning.measure", "Measure", "Run one arm or both, for pass rates",
            _SCENARIO),
    Command("I", "improving.start", "Improve", "Try many fixes, and confirm the best on new runs",
            _OWN_SCENARIO),
    Command("", "planning.calibrate", "Calibrate", "Check the graders on their examples",
            _SCENARIO),
    Command("", "planning.test_all", "Test all", "Queue every hypothesis that is not settled",
            _HYPOTHESES),
    Command("", "planning.look_harder", "Look harder", "Say how rare the defect may be",
            _HYPOTHESIS),
    Command("", "planning.race", "Race", "Test rival fixes at once, on one baseline",
            _RIVALS),
    Command("s", "batches.stop", "Stop", "Stop this batch or race; again to cut runs in flight",
            _LIVE),
    Command("", "batches.stop_all", "Stop all", "Stop every running and queued batch", _LIVE),
    Command("r", "batches.resume", "Resume", "Continue this batch or race", _UNFINISHED),
    Command("", "batches.top_up", "Top up", "Raise the cap that stopped it, and go on",
            _CAPPED),
    Command("", "batches.top_up_investigation", "Cap", "Set or raise the investigation's budget"),
    Command("", "batches.regrade", "Regrade", "Grade the stored runs again", _ENDED),
    Command("", "blame.start", "Blame", "Find the line, setting, commit or step to blame",
            _SCENARIO),
    Command("", "blame.save", "Save", "Save the smallest prompt or input that it found",
            _CULPRIT),
    Command("", "gate.investigate", "Investigate", "Make a hypothesis of a worse case",
            _WORSE),
    Command("", "gate.approve", "Approve", "See the verdict, then merge the pull request",
            _PULL_REQUEST),
    Command("", "gate.reject", "Reject", "Note that it is not to be merged", _PULL_REQUEST),
    Command("o", "views.runs", "Runs", "Read, label, search and compare the runs", _BATCH),
    Command("", "views.patterns", "Patterns", "See what the bad runs have in common", _BATCH),
    Command("v", "views.rows", "Rows", "See where a dataset fails: rows, slices, answers",
            _ROWS),
    Command("", "views.follow", "Follow", "Follow the newest batch again", _BATCHES),
    Command("c", "arms.table", "Arms", "Compare cells, hypotheses, versions or batches in a table"),
    Command("", "arms.grid", "Grid", "Try several models and prompts on the same rows",
            _SCENARIO),
    Command("", "views.ledger", "Ledger", "See the spend over time against each cap"),
    Command("w", "files.report", "Report", "Write the investigation as a page"),
)
# fmt: on
COMMANDS = {command.action: command for command in _EVERY_COMMAND}
_COMMAND_FOR: dict[Action, str] = {
    "add": "hypotheses.add",
    "adopt": "hypotheses.adopt",
    "blame": "blame.start",
    "branch": "hypotheses.branch",
    "edit": "files.edit",
    "improve": "improving.start",
    "look_harder": "planning.look_harder",
    "measure": "planning.measure",
    "merge": "gate.approve",
    "patterns": "views.patterns",
    "read_runs": "views.runs",
    "regrade": "batches.regrade",
    "report": "files.report",
    "resume": "batches.resume",
    "rows": "views.rows",
    "save": "blame.save",
    "stop": "batches.stop_all",
    "test": "planning.test",
    "topup": "batches.top_up",
}


def in_keys(advice: Advice | Doubt, on_show: Collection[str] = (), where: str = "") -> str:
    """Words the advice with the key, or the palette's entry, for its next step. `where` follows.

    A key acts on what is on show, so a step about a batch, hypothesis or file stays a command
    unless that name is in `on_show`. So does a step with a higher cap, which no key sets.
    """
    step = advice.next_step
    if not step:
        return advice.text
    if step.action == "label":
        words = ("press g or x on a run", "g and x", "press g or x on a run")
    elif step.action == "topup":
        amount = count(step.runs, "run") if step.runs else f"${step.usd}"
        top_up = f"a top-up of {amount} (ctrl+p{where})"
        words = (f"make {top_up}", top_up, top_up)
    elif step.usd or (step.subject and step.subject not in on_show):
        return str(advice)
    else:
        words = _ways_to_run(_command(step), where)
    return f"{advice.text} {step.worded(*words)}"


def _command(step: NextStep) -> Command:
    return COMMANDS[_COMMAND_FOR[step.action]]


def _ways_to_run(command: Command, where: str = "") -> tuple[str, str, str]:
    if command.key:
        return _pressing(command.key + where)
    entry = f"{command.title} (ctrl+p{where})"
    return f"choose {entry}", f"choosing {entry}", f"choose {entry}"


def _pressing(key: str) -> tuple[str, str, str]:
    return f"press {key}", f"pressing {key}", f"press {key}"


def offered(shown: Snapshot) -> Command | None:
    """The command that does the next step."""
    step = _next_step(shown)
    return _command(step) if step else None


def offer(shown: Snapshot) -> str:
    """The next step in a line, such as "Press K to adopt it.", or nothing."""
    step = _next_step(shown)
    if step == _REPORT and shown.is_reported:
        return ""
    return step.worded(*_pressing(_command(step).key or ">")) if step else ""


def likely_next(shown: Snapshot) -> list[Command]:
    """The commands for the footer and the top of the palette, the likeliest first."""
    names = [first.action] if (first := offered(shown)) else []
    names.append("batches.stop")
    if shown.live and not any(batch.alive for batch in shown.together):
        names.append("views.follow")
    names += ["batches.resume", "blame.save"]
    if shown.evidence.details:
        names.append("views.details")
    names += ["arms.table"] * shown.evidence.last_edit
    names.append("arms.table" if shown.evidence.table else "views.rows")
    names += [_COMMAND_FOR[action] for action in shown.offers.likely]
    if shown.scenario:
        names.append("hypotheses.branch")
    if not (shown.standing and shown.standing.live):
        names.append("planning.test")
    if shown.investigation and len(shown.investigation.unsettled) > 1:
        names.append("planning.race")
    names += ["gate.investigate", "gate.approve", "gate.reject", "views.runs"]
    names += ["hypotheses.branch", "files.edit", "planning.measure", "arms.table"]
    names += ["files.report", "hypotheses.add"]
    return [COMMANDS[name] for name in dict.fromkeys(names) if COMMANDS[name].needs.holds(shown)]


def _next_step(shown: Snapshot) -> NextStep | None:
    standing, batch = shown.standing, shown.batch
    if any(each.alive for each in shown.together):
        return None
    if (own := standing or shown.scenario) and own.current.error:
        return NextStep.to("edit", "edit it")
    if step := _after_a_stop(shown):
        return step
    if batch and batch.design.grid and _was_adopted(shown, batch.uid):
        return _REPORT
    # What a gate tested is a change, so of course the last measurement is of something else.
    is_a_gate = batch and batch.own_budget and shown.offers.next_step
    if (scenario := shown.scenario) and (scenario.changed or not batch) and not is_a_gate:
        return NextStep.to("measure", "measure it again" if batch else "measure it")
    if batch and batch.design.grid and shown.evidence.table and shown.evidence.table.choice:
        return NextStep.to("adopt", "adopt the choice")
    if shown.race and shown.race.winner:
        return NextStep.to("adopt", f"adopt {shown.race.winner}")
    if shown.race and shown.race.next_step:
        return shown.race.next_step
    if shown.offers.search and own and _can_be_searched(own.current.scenario):
        return _LOOK_FOR_A_FIX
    if shown.offers.next_step:
        return shown.offers.next_step
    if standing:
        return _for_a_hypothesis(shown, standing)
    return shown.offers.without_hypothesis if batch else None


def _can_be_searched(scenario: "Scenario | None") -> bool:
    """Whether it has no fix of its own yet, and can give new replies."""
    return bool(scenario and len(scenario.arms) == 1 and not scenario.has_stored_replies)


def _was_adopted(shown: Snapshot, finding: str) -> bool:
    fates = shown.investigation.fates if shown.investigation else []
    return any(x.adoption.finding == finding and x.name != "dropped" for x in fates)


def _after_a_stop(shown: Snapshot) -> NextStep | None:
    stops = {batch.stop for batch in shown.together if batch.unfinished}
    if shown.batch and shown.batch.own_budget:
        stops.discard("budget")  # A batch's own cap has no top-up.
    if step := next((step for stop, step in _AFTER_A_STOP.items() if stop in stops), None):
        return step
    return NextStep.to("resume", "record the finding") if stops else None


def _for_a_hypothesis(shown: Snapshot, standing: "Standing") -> NextStep | None:
    scenario = standing.current.scenario
    if standing.live:
        return None
    if scenario and any(case.only_gathers for case in scenario.cases):
        return NextStep.to("measure", "gather replies")
    if standing.is_merged and standing.dropped:
        return NextStep.to("edit", "write its change under [proposed] again")
    if standing.is_merged:
        return NextStep.to("measure", "measure it again") if standing.stale else _REPORT
    if standing.status == "open":
        return NextStep.to("test", "test it")
    if standing.status == "set_aside":
        return NextStep.to("add", "add a hypothesis")
    if standing.attempts[-1].exploratory:
        return _FRESH_RUNS
    if standing.stale:
        return NextStep.to("test", "test it again")
    return _after_a_finding(shown, standing)


def _after_a_finding(shown: Snapshot, standing: "Standing") -> NextStep:
    if standing.left_to_do:
        return NextStep.to("edit", "make those edits")
    if standing.adopted:
        return _REPORT
    if standing.defect_under or shown.offers.rare:
        return NextStep.to("look_harder", "look for a rarer defect")
    if standing.reproduced:
        return _after_reproducing(shown)
    if standing.status == "supported":
        return NextStep.to("adopt", "adopt it")
    if standing.status == "eliminated" or (shown.batch and shown.batch.result.beaten_by):
        return _ANOTHER_FIX
    return READ_THE_RUNS if shown.offers.ungraded else NextStep.to("test", "test it further")


def _after_reproducing(shown: Snapshot) -> NextStep:
    if shown.can_find_trigger:
        return NextStep.to("blame", "find what triggers it")
    return NextStep.to("rows", "see where it fails") if shown.offers.datasets else TRY_A_FIX
