"""Reading runs: a list to filter and search, and the whole of the selected one."""

import asyncio
from collections.abc import Mapping
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from workbench.common.errors import InputError
from workbench.common.text import count, one_line
from workbench.engine.specification import Options
from workbench.evidence.design import BASELINE, OUTCOMES, PROPOSED
from workbench.investigation import actions
from workbench.investigation.authoring.label_examples import judges_of, write_examples
from workbench.investigation.hypothesis_status import tested_by
from workbench.investigation.labels import COPIED, Judgement, Labelled, add_label, read_labelled
from workbench.investigation.run_record import RunRecord, read_run
from workbench.notebook.entries import Label
from workbench.report.labels import agreement_said, examples_said
from workbench.scenario.difference import request_difference
from workbench.scenario.loading.load import load_scenario
from workbench.steps.exchanges import parting_step
from workbench.store import batches, runs, search
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.store.search import Filter, Found
from workbench.tui.screens import from_reading
from workbench.tui.screens.dialogs import Field, Form, PageDialog, Picker, pick_unless_alone
from workbench.tui.screens.patterns import PatternsScreen
from workbench.tui.screens.reading import ReadingScreen, ScreenKey, attempted, key_bindings
from workbench.tui.theme import glyph, paragraphs, text, word
from workbench.tui.widgets.keys import Choices
from workbench.tui.widgets.run_page import TABS, RunPage, labels_banner, run_line

_RUNS_PER_PAGE = 200
_ABOUT = (
    "Every stored run, live or past. Drag over text to select it, for y and R. "
    "Under a run on a dataset's row stands `expected ← input`. "
    "×3 is three identical replies to one input, which share a label."
)
# fmt: off
_KEYS = [
    ScreenKey("g", "label('good')", "Good", "Label the reply good, and go on to the next unread"),
    ScreenKey("x", "label('bad')", "Bad", "Label it bad, and go on"),
    ScreenKey("P", "patterns", "Patterns", "See what the bad or failing runs have in common"),
    ScreenKey("slash", "search", "Search", "Search the replies, and a dataset's inputs and cells"),
    ScreenKey("f", "filter", "Filter", "Only one outcome, rule or arm"),
    ScreenKey("n", "next_failure", "Next fail", "Jump to the next failure"),
    ScreenKey("R", "new_rule", "Rule", "Make a rule from a phrase, and regrade"),
    ScreenKey("equals_sign", "pair", "Side by side", "Baseline and proposed side by side"),
    ScreenKey("F", "contrast", "Fail vs pass",
              "A failing run beside a passing one, from where they part"),
    ScreenKey("l", "tab(1)", "Tab", "Next tab: request, the agent's steps, files, stderr"),
    ScreenKey("W", "note", "Why", "Add a note to this reply's label, or else to the one just made"),
    ScreenKey("A", "disagreements", "Agreement",
              "List the runs where a grader disagrees with your labels"),
    ScreenKey("E", "as_examples", "Examples",
              "Make your labels a judge's examples, to calibrate it on"),
    ScreenKey("p", "pin", "Pin", "Pin this run to a note, as evidence"),
    ScreenKey("d", "difference", "Difference", "See how the two arms' requests differ"),
    ScreenKey("N", "new_case", "New case",
              "Make a case of this run; on Steps, one live from that step"),
    ScreenKey("B", "blame", "Blame", "Find the step at which this run went wrong"),
    ScreenKey("e", "edit_result", "Edit",
              "Edit a tool's result: would the run have gone wrong with this?"),
    ScreenKey("y", "copy", "Copy", "Copy the selection, or else the tab"),
    ScreenKey("asterisk", "all_batches", "All batches",
              "List the runs of every batch, or of this one"),
    ScreenKey("right_square_bracket", "step(1)", "Step", "The next step of an agent's run"),
    ScreenKey("left_square_bracket", "step(-1)", "Step back", "The step before"),
    ScreenKey("h", "tab(-1)", "Previous tab", "Previous tab"),
]
# fmt: on


class RunsScreen(ReadingScreen[None]):
    """Lists a batch's runs, and shows the selected one, alone or beside the other arm's."""

    NAME, ABOUT, KEYS = "Runs", _ABOUT, _KEYS
    BINDINGS = [
        *key_bindings(_KEYS),
        Binding("right", "tab(1)", show=False),
        Binding("left", "tab(-1)", show=False),
        Binding("j", "move(1)", "Down"),
        Binding("k", "move(-1)", "Up"),
    ]

    def __init__(
        self,
        batch: Batch,
        wanted: Filter | None = None,
        first: int | None = None,
        *,
        paired: bool = False,
        partners: Mapping[int, int] | None = None,
    ) -> None:
        """It opens on the run `first`, and with `paired` beside the other arm's.

        `partners` gives the earlier run to set beside each, where that is of another batch or cell.
        """
        super().__init__()
        self._partners = partners or {}
        self.filter = wanted or Filter(batch.id)
        self.record: RunRecord | None = None
        self.labelled = Labelled()
        self.page = RunPage(classes="box")
        self._just_labelled: int | None = None
        self._disagreed: frozenset[int] = frozenset()  # The runs last listed as disagreements.
        self._batch, self._first, self._opened_paired = batch, first, paired
        self._other = RunPage(id="other", classes="box")
        self._found: list[Found] = []
        self._list = Choices()
        self._search = Input(placeholder="/ to search replies", compact=True)
        self._list_box = Vertical(self._search, self._list, id="list", classes="box")
        self._labels = Static(id="labels")
        self._pages = 1
        self._pair: list[int | None] = []
        self._contrasting = False  # The run beside it is one with the other outcome.

    def compose(self) -> ComposeResult:
        yield self._labels
        with Horizontal():
            yield self._list_box
            yield self.page
            yield self._other
        yield self.footer()

    def on_mount(self) -> None:
        if self._opened_paired:
            self.add_class("paired")
        self._load_list()
        self.set_interval(1, self._refresh_if_changed)

    def _narrow(self, wanted: Filter) -> None:
        self.filter, self._pages = wanted, 1
        self._load_list()

    def _can_filter_by_arm(self, batch: int | None) -> bool:
        """Whether this batch, or every batch, stores its runs under their arms' true names."""
        every = self.app.investigation.batches
        return not any(each.design.only_arm for each in every if batch in (None, each.id))

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(replace(self.filter, text=event.value))

    def on_input_submitted(self) -> None:
        self._list.focus()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_index == self._pages * _RUNS_PER_PAGE - 1:
            self._pages += 1
            self._load_list()
        self._load_selected()

    def on_option_list_option_selected(self) -> None:
        self.page.take_focus()

    def action_search(self) -> None:
        self._contrasting = False
        self.remove_class("paired")
        self._search.focus()

    def action_all_batches(self) -> None:
        wanted = replace(self.filter, batch=None if self.filter.batch else self._batch.id)
        self._narrow(wanted if self._can_filter_by_arm(wanted.batch) else replace(wanted, arm=""))

    def action_move(self, step: int) -> None:
        if step > 0:
            self._list.action_cursor_down()
        else:
            self._list.action_cursor_up()

    def action_next_failure(self) -> None:
        at = self._list.highlighted or 0
        order = [*range(at + 1, len(self._found)), *range(at + 1)] if self._found else []
        failed = next((index for index in order if self._found[index].outcome == "fail"), None)
        if failed is not None:
            self._list.highlighted = failed
        elif len(self._found) == self._pages * _RUNS_PER_PAGE:
            self.app.say("None of the runs listed so far failed. Press f to list only failures.")
        else:
            self.app.say("No run in this list failed.")

    def action_pair(self) -> None:
        """Turns the side-by-side view on or off."""
        self._contrasting = False
        self.toggle_class("paired")
        self.set_focus(None if self.has_class("paired") else self._list)
        self._load_selected()

    def action_contrast(self) -> None:
        if self._contrasting:
            return self.action_pair()
        self._contrasting = True
        self.add_class("paired")
        self.set_focus(None)
        self._load_selected()
        return None

    def action_step(self, by: int) -> None:
        pages = (self.page, self._other) if self.has_class("paired") else (self.page,)
        step = self.page.step + (by if self.page.tab == "Steps" else 0)
        for page in (self.page, self._other):
            page.turn_to_step(max(1, min(step, max(each.steps for each in pages))))

    def action_tab(self, step: int) -> None:
        for page in (self.page, self._other):
            page.turn_to(TABS[(TABS.index(page.tab) + step) % len(TABS)])

    @attempted
    async def action_filter(self) -> None:
        everything = Filter(self.filter.batch, self.filter.text)
        rules = await self.app.in_store(lambda store: search.rules_fired(store, everything.batch))
        arms = (BASELINE, PROPOSED) if self._can_filter_by_arm(everything.batch) else ()
        choices = [
            (text("every run"), everything),
            *((glyph(x) + " " + word(x), replace(everything, outcome=x)) for x in OUTCOMES),
            *((text(f"arm {x}"), replace(everything, arm=x)) for x in arms),
            *((text(f"failed on {one_line(x)}"), replace(everything, rule=x)) for x in rules),
        ]
        for name in ("good", "bad") if self.labelled.of_run else ():
            ids = frozenset(run for run, x in self.labelled.of_run.items() if x.label == name)
            said = f"labelled {name}"
            choices.append((text(said), replace(everything, runs=ids, runs_label=said)))
        if chosen := await self.app.push_screen_wait(Picker("Show", choices)):
            self._narrow(chosen)

    @attempted
    async def action_label(self, judgement: Judgement) -> None:
        """Labels the selected run, and moves on to the next that has no label."""
        if self.has_class("paired"):
            raise InputError("Two runs are on show. Press escape, and label one at a time.")
        if run := self.selected():
            await self.app.in_store(lambda store: add_label(store, run, judgement, None))
            if self._just_labelled is None:
                self.app.say(COPIED)
            await self._move_on()

    @attempted
    async def action_note(self) -> None:
        """Adds a note to the selected run's label, or else to the one that was just made."""
        labels = self.labelled.of_run
        run = self.selected() if self.selected() in labels else self._just_labelled
        if not (run and (own := labels.get(run))):
            raise InputError("A note goes with a label. Press g or x first.")

        def submit(note: str) -> Label:
            with closing(Store(self.app.root, create=False)) as store:
                return add_label(store, run, own.label, note)

        form = Form(
            f"Why R{run} is {own.label}", [Field("Note", own.note)], submit, one_line(own.reply)
        )
        if await self.app.push_screen_wait(form):
            self._load_list()

    @attempted
    async def action_disagreements(self) -> None:
        """Lists the runs on which a grader and the labels differ, or else every run again."""
        everything = Filter(self.filter.batch)
        if self.filter.runs and self.filter.runs is self._disagreed:
            return self._narrow(everything)
        agreements = self.labelled.agreements
        if not agreements:
            raise InputError("No run here has both a label and a grade. Press g or x to label one.")
        if not (differing := [each for each in agreements if each.disagreed]):
            return self.app.say("Every grader agrees with every label.")
        choices = [(text(f"{one_line(x.grader, 30)} {agreement_said(x)}"), x) for x in differing]
        if chosen := await pick_unless_alone(self.app, "Where does it disagree?", choices):
            self._disagreed = frozenset(chosen.disagreed)
            said = f"disagrees: {chosen.grader}"
            self._narrow(Filter(everything.batch, runs=self._disagreed, runs_label=said))
        return None

    @attempted
    async def action_as_examples(self) -> None:
        if not self.record:
            return
        app = self.app
        scenario = await asyncio.to_thread(load_scenario, app.root / self.record.batch.file)
        if not (judges := judges_of(scenario)):
            raise scenario.error(
                "it has no judge to give examples to. Add one to a case's `graders`."
            )
        choices = [(text(one_line(name)), name) for name in judges]
        if name := await app.push_screen_wait(Picker("Make the labels examples for", choices)):
            written = await asyncio.to_thread(write_examples, scenario, name)
            app.say(f"{examples_said(written)} Go back, and choose Calibrate (ctrl+p).")

    @attempted
    async def action_difference(self) -> None:
        if not self.record:
            return None
        run = self.record.run
        if not (partner := await self.app.in_store(lambda store: self._partner(store, run.id))):
            return self.app.say("There is no run of another arm to compare this with.")
        other = await self.app.in_store(lambda store: runs.get(store, partner))
        pair = sorted([other, run], key=lambda each: "" if self._partners else each.arm)
        lines = request_difference(pair[0].request, pair[1].request)
        title = f"From R{other.id} to R{run.id}" if self._partners else "From baseline to proposed"
        await self.app.push_screen_wait(PageDialog(title, paragraphs(lines)))
        return None

    def action_copy(self) -> None:
        if self.record:
            copied = self.get_selected_text() or self.page.plain
            self.app.copy_to_clipboard(copied)
            self.app.say(f"Copied {len(copied):,} characters.")

    @attempted
    async def action_pin(self) -> None:
        if not (record := self.record):
            return
        root, quote = self.app.root, one_line(self.get_selected_text() or record.run.reply, 300)

        tested = tested_by(record.batch, self.app.investigation.notebook, root)
        name = tested.id if tested else None

        def submit(note: str) -> object:
            return actions.add_note(root, name, note, record.name, quote)

        title = f"Pin {record.name} to {name or 'the notebook'}"
        if await self.app.push_screen_wait(Form(title, [Field("Note")], submit, quote)):
            self.app.say(f"{record.name} is pinned.")

    @attempted
    async def action_new_rule(self) -> None:
        if record := self.record:
            batch = self.as_it_is_now(record.batch)
            phrase = _first_line(self.get_selected_text() or self.filter.text)
            if await from_reading.ask_for_rule(self.app, batch, record.cases[0], phrase):
                self.dismiss()

    @attempted
    async def action_new_case(self) -> None:
        if self.record and self.page.tab == "Steps" and self.record.progress[0]:
            await from_reading.ask_for_case_from_step(self.app, self.record, self.page.step)
        elif self.record:
            phrase = _first_line(self.get_selected_text() or "")
            await from_reading.ask_for_case_from_run(self.app, self.record, phrase)

    @attempted
    async def action_edit_result(self) -> None:
        if self.record:
            step = self.page.step if self.page.tab == "Steps" else None
            await from_reading.ask_for_edited_result(self.app, self.record, step)

    @attempted
    async def action_blame(self) -> None:
        from workbench.tui.screens.blame_forecast import offer_search_of_run

        if not (record := self.record):
            return
        if not any(grade.outcome in ("fail", "no_signal") for grade in record.grades):
            raise InputError(
                f"Blame needs a run that failed, and {record.name} did not. "
                "Press n for the next one."
            )
        if await offer_search_of_run(self.app, record.run.id, Options()):
            self.dismiss()

    @attempted
    async def action_patterns(self) -> None:
        patterns = PatternsScreen(self._batch, partial(RunsScreen, self._batch))
        if await self.app.push_screen_wait(patterns):
            self.dismiss()

    async def _move_on(self) -> None:
        """Reads the labels again, and selects the next reply that has none."""
        self._just_labelled = self.selected()
        self.labelled = await self.app.in_store(
            lambda store: read_labelled(store, self.filter.batch)
        )
        at, labels = self._list.highlighted or 0, self.labelled.of_run
        order = [*range(at + 1, len(self._found)), *range(at)]
        unread = (n for n in order if self._found[n].digest and self._found[n].id not in labels)
        if (following := next(unread, None)) is None:
            self.app.say("Every reply listed so far has a label. Press P for patterns.")
        with self._list.prevent(OptionList.OptionHighlighted):
            self._list.highlighted = at if following is None else following
        if self._list.highlighted == self._pages * _RUNS_PER_PAGE - 1:
            self._pages += 1
        self._load_list()

    def action_back(self) -> None:
        if self.has_class("paired") and not self._opened_paired:
            self.action_pair()
        elif self.has_class("paired") or self._list.has_focus:
            self.dismiss()
        else:
            self._list.focus()

    def _refresh_if_changed(self) -> None:
        batch = self.as_it_is_now(self._batch)
        if (batch.changes, batch.alive) != (self._batch.changes, self._batch.alive):
            self._batch = batch
            self._load_list()
        elif self.record and self.record.run.state == "running":
            self._load_selected()

    @work(group="find", exclusive=True)
    async def _load_list(self) -> None:
        """Lists the runs that match the filter, keeping the selection."""
        wanted, most = self.filter, self._pages * _RUNS_PER_PAGE
        found, held_back = self._found, 0
        # While a search is being typed, its keys must not wait for each query.
        holding = nullcontext() if wanted.text else self.app.holding_keys()
        with holding, self.app.explaining():
            found, by_id = await self.app.in_store(lambda store: _listing(store, wanted, most))
            held_back = await self.app.in_store(partial(search.held_back_runs, batch=wanted.batch))
            self.labelled = await self.app.in_store(
                lambda store: read_labelled(store, wanted.batch)
            )
        selected = self.selected() or self._first
        if any(run.input for run in found):
            self._search.placeholder = "/ to search replies, rows"
        self._found = found
        labels, in_all = self.labelled.of_run, not wanted.batch
        with self._list.prevent(OptionList.OptionHighlighted):
            self._list.set_options(
                Option(run_line(run, labels.get(run.id), by_id[run.batch], among_others=in_all))
                for run in found
            )
            places = (n for n, run in enumerate(found) if selected in (run.id, *run.identical))
            self._list.highlighted = next(places, 0)
        self._labels.update(labels_banner(self.labelled))
        self._labels.display = bool(labels) or self._batch.design.only_gathers
        box = self._list_box
        scope = self._batch.name if wanted.batch else "All batches"
        box.border_title = text(one_line(" · ".join(filter(None, [scope, wanted.label]))))
        listed = count(sum(1 + len(run.identical) for run in found), "run")
        listed += " so far" if len(found) == most else ""
        box.border_subtitle = f"{listed}, {held_back:,} held back" if held_back else listed
        self._load_selected()

    @work(group="open", exclusive=True)
    async def _load_selected(self) -> None:
        """Shows the selected run, and in the side-by-side view its partner."""
        run, record, other = self.selected(), None, None
        # Keys wait, so that j and then p pins the run that j moved to.
        with self.app.holding_keys(), self.app.explaining():
            record = await self.app.in_store(lambda store: read_run(store, run)) if run else None
            if run and self.has_class("paired"):
                find = search.opposite if self._contrasting else self._partner
                if partner := await self.app.in_store(lambda store: find(store, run)):
                    other = await self.app.in_store(lambda store: read_run(store, partner))
        pair = [each.run.id if each else None for each in (record, other)]
        is_new_pair, self._pair = pair != self._pair, pair
        self.record, records = record, [record, other]
        is_earlier = other and (run in self._partners or other.run.arm == "baseline")
        if is_earlier and not self._contrasting:
            records.reverse()
        for page, shown in zip((self.page, self._other), records, strict=True):
            page.show(shown, self.filter.text)
        if self._contrasting and record and is_new_pair:
            self._turn_to_where_they_part(record, other)

    def _partner(self, store: Store, run: int) -> int | None:
        return self._partners.get(run) or search.partner(store, run)

    def _turn_to_where_they_part(self, record: RunRecord, other: RunRecord | None) -> None:
        if not other:
            wanted = "failed" if record.outcome == "pass" else "passed"
            self.app.say(f"No run of this input {wanted}.")
        elif max(len(record.steps), len(other.steps)) > 1:
            step = parting_step(record.steps, other.steps)
            for page in (self.page, self._other):
                page.turn_to_step(step or 1)
            self.app.say(f"They part at step {step}." if step else "Their steps are the same.")

    def selected(self) -> int | None:
        """The id of the run under the cursor, which `record` may not have caught up with."""
        at = self._list.highlighted
        return None if at is None or at >= len(self._found) else self._found[at].id


def _listing(store: Store, wanted: Filter, most: int) -> tuple[list[Found], dict[int, Batch]]:
    """The runs to list, and their batches by id."""
    found = search.find_different(store, wanted, most)
    return found, {number: batches.get(store, number) for number in {run.batch for run in found}}


def _first_line(selected: str) -> str:
    return selected.strip().partition("\n")[0]
