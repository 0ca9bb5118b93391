"""What the keys do while reading a run."""

import asyncio
from dataclasses import replace

from workbench.common.errors import InputError
from workbench.common.text import one_line, shown
from workbench.engine.specification import Options
from workbench.evidence.design import BASELINE, OUTCOMES, PROPOSED
from workbench.investigation import actions
from workbench.investigation.authoring import answers
from workbench.investigation.run_record import RunRecord
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.notebook.hypotheses import add_hypothesis
from workbench.scenario.difference import request_difference
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.writing import new_files as writing
from workbench.store import runs, search
from workbench.store.search import Filter
from workbench.tui.screens.base_runs import BaseRunsScreen
from workbench.tui.screens.dialogs import Picker, Question
from workbench.tui.screens.form import Field, Form
from workbench.tui.screens.new_rule import ask_for_rule
from workbench.tui.snapshot import Pick
from workbench.tui.theme import glyph, paragraphs, text, word


async def choose_filter(screen: BaseRunsScreen) -> None:
    everything = Filter(screen.filter.batch, screen.filter.text)
    rules = await screen.read(lambda store: search.rules_fired(store, everything.batch))
    arms = (BASELINE, PROPOSED) if screen.can_filter_by_arm(everything.batch) else ()
    choices = [
        (text("every run"), everything),
        *((glyph(x) + " " + word(x), replace(everything, outcome=x)) for x in OUTCOMES),
        *((text(f"arm {x}"), replace(everything, arm=x)) for x in arms),
        *((text(f"failed on {one_line(x)}"), replace(everything, rule=x)) for x in rules),
    ]
    for name in ("good", "bad") if screen.labelled.of_run else ():
        ids = frozenset(run for run, x in screen.labelled.of_run.items() if x.label == name)
        said = f"labelled {name}"
        choices.append((text(said), replace(everything, runs=ids, runs_label=said)))
    if chosen := await screen.app.push_screen_wait(Picker("Show", choices)):
        screen.narrow(chosen)


async def copy(screen: BaseRunsScreen) -> None:
    copied = screen.get_selected_text() or screen.page.plain
    screen.app.copy_to_clipboard(copied)
    screen.app.say(f"Copied {len(copied):,} characters.")


async def difference(screen: BaseRunsScreen) -> None:
    run = _record(screen).run
    if not (partner := await screen.read(lambda store: search.partner(store, run.id))):
        return screen.app.say("There is no run of another arm to compare this with.")
    pair = sorted([run, await screen.read(lambda s: runs.get(s, partner))], key=lambda r: r.arm)
    lines = request_difference(pair[0].request, pair[1].request)
    await screen.app.push_screen_wait(Question("From baseline to proposed", paragraphs(lines)))
    return None


async def pin(screen: BaseRunsScreen) -> None:
    record, root = _record(screen), screen.app.root
    quote = one_line(screen.get_selected_text() or record.run.reply, 300)

    def submit(note: str) -> object:
        return actions.add_note(root, record.batch.hypothesis, note, record.name, quote)

    title = f"Pin {record.name} to {record.batch.hypothesis or 'the notebook'}"
    if await screen.app.push_screen_wait(Form(title, [Field("Note")], submit, quote)):
        screen.app.say(f"{record.name} is pinned.")


async def new_rule(screen: BaseRunsScreen) -> None:
    record = _record(screen)
    phrase = (screen.get_selected_text() or screen.filter.text).strip().partition("\n")[0]
    if await ask_for_rule(screen.app, screen.as_it_is_now(record.batch), record.cases[0], phrase):
        screen.dismiss()


async def blame(screen: BaseRunsScreen) -> None:
    from workbench.tui.screens.blame_forecast import offer_search_of_run

    record = _record(screen)
    if not any(grade.outcome in ("fail", "no_signal") for grade in record.grades):
        raise InputError(
            f"Blame needs a run that failed, and {record.name} did not. Press n for the next one."
        )
    if await offer_search_of_run(screen.app, record.run.id, Options()):
        screen.dismiss()


async def new_case(screen: BaseRunsScreen) -> None:
    from workbench.investigation.capture.case import Captured, Wanted, run_as_case

    record, app = _record(screen), screen.app
    if screen.page.tab == "Steps" and record.progress[0]:
        return await _new_case_from_step(screen)
    if record.run.state not in ("replied", "graded"):
        return app.say(f"{record.name} has no whole reply. Choose a run that has one.")
    scenario = await asyncio.to_thread(load_scenario, app.root / record.batch.file)
    fields = [
        Field("Phrase", (screen.get_selected_text() or "").strip().partition("\n")[0]),
        Field("A good reply", choices=list(answers.RULES)),
        Field("This reply is", choices=["bad", "good"]),
        Field("Name", writing.free_case_name(scenario, f"run {record.name}")),
    ]
    intro = (
        f"Adds this run's input as a case at the end of {shown(writing.case_file(scenario))}, "
        "and keeps its reply as an example for the rule. Nothing is run."
    )
    if record.batch.hypothesis:
        intro += f" The finding on {record.batch.hypothesis} goes stale until it is tested again."

    def submit(phrase: str, rule: str, reply: str, name: str) -> Captured:
        if not phrase:
            raise InputError("The phrase is empty. Type the words to look for.")
        wanted = Wanted(name.strip(), {answers.RULES[rule]: phrase}, reply == "good")
        return run_as_case(record.run, record.input_name, wanted, scenario)

    if made := await app.push_screen_wait(Form(f"Case from {record.name}", fields, submit, intro)):
        app.say(f"Added the case {made.case}.")
    return None


async def _new_case_from_step(screen: BaseRunsScreen) -> None:
    from workbench.investigation.capture.case import Wanted
    from workbench.investigation.capture.from_step import TOOLS_RUN_AGAIN, case_from_step

    record, app = _record(screen), screen.app
    fields = [Field("Live from step", str(screen.page.step)), Field("Name")]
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
        app.reload()
        app.look_at(Pick(hypothesis=made.id))
        app.say(f"Added {made.id}. Go back to run it, or to branch a fix from it.")


def _record(screen: BaseRunsScreen) -> RunRecord:
    assert screen.record
    return screen.record
