"""The forms that make a rule or a case of what is being read: a run, a row or a slice."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from workbench.common.errors import InputError
from workbench.common.text import one_line, shown
from workbench.common.toml_writer import toml_lines
from workbench.investigation.authoring import answers
from workbench.investigation.run_record import RunRecord
from workbench.investigation.running.regrading import Regrade
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.notebook.file import add_hypothesis
from workbench.procedures.table import procedure_of
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.writing.new_files import case_file, free_case_name
from workbench.store.batches import Batch
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Field, Form, pick_unless_alone
from workbench.tui.theme import text


async def ask_for_rule(app: BaseApp, batch: Batch, case: str, phrase: str, rule: str = "") -> bool:
    """Offers a rule on a phrase, for the input of `case`. Returns whether one was added."""

    def add(scenario: Scenario, phrase: str, rule: str, kind: str) -> str:
        return answers.add_rule(scenario, case, rule, phrase, kind)

    fields = [Field("Phrase", phrase), Field("A good reply", rule, choices=list(answers.RULES))]
    return await _ask(app, batch, case, fields, add)


async def ask_for_grader(app: BaseApp, batch: Batch, case: str, grader: dict[str, Any]) -> bool:
    """Offers a grader that is ready made."""
    written = toml_lines(grader).strip()

    def add(scenario: Scenario, kind: str) -> str:
        return answers.add_grader(scenario, case, grader, written, kind)

    return await _ask(app, batch, case, [], add, f"{written}\n")


async def _ask(
    app: BaseApp,
    batch: Batch,
    name: str,
    fields: list[Field],
    add: Callable[..., str],
    opening: str = "",
) -> bool:
    if batch.alive:
        app.say(f"{batch.name} is still running. Make the rule once it has ended.")
        return False
    procedure_of(batch).check_regradable(batch)
    scenario = await asyncio.to_thread(load_scenario, app.root / batch.file)
    case, file = scenario.only([name]).cases[0], shown(case_file(scenario))
    does = f"Adds a case on the same {'rows' if case.row else 'input'} to the end of {file}"
    kind = "regression"
    if case.only_gathers:
        does, kind = f"Gives the case `{case.written_name}` in {file} its first grader", case.kind
    intro = (
        f"{opening}{does}, and grades the stored runs. No run is paid for. The result is "
        "exploratory."
    )
    kinds = Field("Kind of case", kind, choices=list(dict.fromkeys(["regression", "target", kind])))
    form = Form("New rule", [*fields, kinds], lambda *values: add(scenario, *values), intro)
    if added := await app.push_screen_wait(form):
        app.start(Regrade(scenario.file, batch.name))
    return bool(added)


async def scenario_of(app: BaseApp, batch: Batch) -> Scenario:
    if procedure_of(batch).compared_commits:
        raise InputError(
            "The gate's arms are two commits, which a case cannot hold. On the main screen, press "
            "h to make a hypothesis of a worse case, test that, and make the case from its rows."
        )
    return await asyncio.to_thread(load_scenario, app.root / batch.file)


async def ask_for_claim(
    app: BaseApp, scenario: Scenario, what: str, subject: str, write: Callable[[str], Hypothesis]
) -> Hypothesis | None:
    claim = "The change helps on" if len(scenario.arms) > 1 else "Some replies fail on"
    intro = (
        f"Writes a scenario that extends {scenario.file.name}, with this {what} as its only case "
        "and the same cap again, and adds a hypothesis. No finding goes stale, and nothing is "
        f"run. The {what} was chosen after its results were seen, so test it on fresh runs."
    )
    form = Form(f"Case from this {what}", [Field("Claim", f"{claim} {subject}")], write, intro)
    if added := await app.push_screen_wait(form):
        app.say(f"Wrote {added.scenario}. Press t to test {added.id} on fresh runs.")
    return added


def required_rule(rule: str, phrase: str) -> dict[str, str]:
    if not phrase:
        raise InputError("The phrase is empty. Type the words to look for.")
    return {answers.RULES[rule]: phrase}


async def ask_for_case_from_run(app: BaseApp, record: RunRecord, selected: str) -> None:
    from workbench.investigation.capture.case import Captured, Wanted, run_as_case

    if record.run.state not in ("replied", "graded"):
        return app.say(f"{record.name} has no whole reply. Choose a run that has one.")
    scenario = await asyncio.to_thread(load_scenario, app.root / record.batch.file)
    fields = [
        Field("Phrase", selected),
        Field("A good reply", choices=list(answers.RULES)),
        Field("This reply is", choices=["bad", "good"]),
        Field("Name", free_case_name(scenario, f"run {record.name}")),
    ]
    intro = (
        f"Adds this run's input as a case at the end of {shown(case_file(scenario))}, "
        "and keeps its reply as an example for the rule. Nothing is run."
    )
    if record.batch.hypothesis:
        intro += f" The finding on {record.batch.hypothesis} goes stale until it is tested again."

    def submit(phrase: str, rule: str, reply: str, name: str) -> Captured:
        wanted = Wanted(name.strip(), required_rule(rule, phrase), reply == "good")
        return run_as_case(record.run, record.input_name, wanted, scenario)

    if made := await app.push_screen_wait(Form(f"Case from {record.name}", fields, submit, intro)):
        app.say(f"Added the case {made.case}.")
    return None


async def ask_for_case_from_step(app: BaseApp, record: RunRecord, first: int) -> None:
    from workbench.investigation.capture.case import Wanted
    from workbench.investigation.capture.recording import TOOLS_RUN_AGAIN, case_from_step

    fields = [Field("Live from step", str(first)), Field("Name")]
    intro = (
        "Writes a recording of this run, and a hypothesis that the failure comes again from this "
        f"step. Earlier steps are answered from the recording, at no cost. {TOOLS_RUN_AGAIN}"
    )

    def submit(step: str, name: str) -> Hypothesis:
        if not step.strip().isdecimal():
            raise InputError("Type the number of a step, such as 3.")
        made = case_from_step(app.root, record, int(step), Wanted(name.strip()))
        scenario = load_scenario(made.scenario)
        does = "The change helps" if len(scenario.arms) > 1 else "It fails again"
        notebook.create(app.root)
        return add_hypothesis(f"{does} from step {int(step)} of R{record.run.id}", scenario)

    if made := await app.push_screen_wait(Form(f"Replay {record.name}", fields, submit, intro)):
        app.select_added(made.id)
        app.say(f"Added {made.id}. Go back to run it, or to branch a fix from it.")


async def ask_for_edited_result(app: BaseApp, record: RunRecord, step: int | None) -> None:
    """Offers the results of the tools that `step` called, or all of the run's if it called none."""
    from workbench.investigation.running.edited_result import results_to_edit, with_edited_result

    results = await asyncio.to_thread(results_to_edit, record)
    choices = [
        (text(f"Step {x.step}  {one_line(x.tool, 24)}  {one_line(x.result.text, 36)}"), x)
        for x in [each for each in results if each.step == step] or results
    ]
    if not (chosen := await pick_unless_alone(app, "Edit which result?", choices)):
        return
    tool, run = one_line(chosen.tool, 24), f"R{record.run.id}"
    fields = [
        Field("Result", chosen.result.text, long=True, lines=8),
        Field("Claim", f"{run} would have passed with another result of {tool}"),
    ]
    intro = (
        f"Adds a hypothesis that replays this run up to step {chosen.step}. Its proposed arm "
        f"tells the model that every call of {tool} returned this. Nothing is run."
    )
    submit = partial(with_edited_result, app.root, record, chosen)
    title = f"The result of {tool} at step {chosen.step}"
    if made := await app.push_screen_wait(Form(title, fields, submit, intro)):
        app.select_added(made.id)
        app.say(f"Added {made.id}. Go back, and press t to test it.")
