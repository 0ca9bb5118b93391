"""Reading runs: a list to filter and search, and the whole of the selected one."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from workbench.common.text import count, one_line
from workbench.investigation.labels import Judgement, read_labelled
from workbench.investigation.run_record import RunRecord, read_run
from workbench.steps.exchanges import parting_step
from workbench.store import batches, search
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.store.search import Filter, Found
from workbench.tui.screens import label_actions, run_actions
from workbench.tui.screens.base_runs import BaseRunsScreen
from workbench.tui.screens.help import ScreenKey, key_bindings, key_footer, key_help
from workbench.tui.screens.patterns import PatternsScreen
from workbench.tui.theme import text
from workbench.tui.widgets.keys import Choices
from workbench.tui.widgets.run_lines import labels_banner, run_line
from workbench.tui.widgets.run_page import TABS, RunPage

_RUNS_PER_PAGE = 200
_ABOUT = (
    "Every stored run, live or past. Drag over text to select it, for y and r. "
    "Under a run on a dataset's row stands `expected ← input`. "
    "×3 is three identical replies to one input, which share a label."
)
# fmt: off
_KEYS = [
    ScreenKey("g", "label('good')", "Good", "Label the reply good, and go on to the next unread"),
    ScreenKey("b", "label('bad')", "Bad", "Label it bad, and go on"),
    ScreenKey("P", "patterns", "Patterns", "See what the bad or failing runs have in common"),
    ScreenKey("slash", "search", "Search", "Search the replies, and a dataset's inputs and cells"),
    ScreenKey("f", "filter", "Filter", "Only one outcome, rule or arm"),
    ScreenKey("n", "next_failure", "Next fail", "Jump to the next failure"),
    ScreenKey("r", "do('new_rule')", "Rule", "Make a rule from a phrase, and regrade"),
    ScreenKey("v", "pair", "Side by side", "Baseline and proposed side by side"),
    ScreenKey("x", "contrast", "Fail vs pass",
              "A failing run beside a passing one, from where they part"),
    ScreenKey("l", "tab(1)", "Tab", "Next tab: request, the agent's steps, files, stderr"),
    ScreenKey("w", "note", "Why", "Add a note to this reply's label, or else to the one just made"),
    ScreenKey("A", "disagreements", "Agreement",
              "List the runs where a grader disagrees with your labels"),
    ScreenKey("E", "as_examples", "Examples",
              "Make your labels a judge's examples, to calibrate it on"),
    ScreenKey("p", "do('pin')", "Pin", "Pin this run to a note, as evidence"),
    ScreenKey("d", "do('difference')", "Diff", "See how the two arms' requests differ"),
    ScreenKey("c", "do('new_case')", "Case",
              "Make a case of this run; on Steps, one live from that step"),
    ScreenKey("B", "do('blame')", "Blame", "Find the step at which this run went wrong"),
    ScreenKey("y", "do('copy')", "Copy", "Copy the selection, or else the tab"),
    ScreenKey("a", "all_batches", "All batches", "List the runs of every batch, or of this one"),
    ScreenKey("right_square_bracket", "step(1)", "Step", "The next step of an agent's run"),
    ScreenKey("left_square_bracket", "step(-1)", "Step back", "The step before"),
    ScreenKey("h", "tab(-1)", "Previous tab", "Previous tab"),
]
# fmt: on


class RunsScreen(BaseRunsScreen):
    """Lists a batch's runs, and shows the selected one, alone or beside the other arm's."""

    AUTO_FOCUS = "Choices"
    BINDINGS = [
        *key_bindings(_KEYS),
        Binding("right", "tab(1)", show=False),
        Binding("left", "tab(-1)", show=False),
        Binding("j", "move(1)", show=False),
        Binding("k", "move(-1)", show=False),
        Binding("escape,q", "back", show=False),
    ]

    def __init__(
        self,
        batch: Batch,
        wanted: Filter | None = None,
        first: int | None = None,
        *,
        paired: bool = False,
    ) -> None:
        """It opens on the run `first`, and with `paired` beside the other arm's."""
        super().__init__(wanted or Filter(batch.id))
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
        yield key_footer(_KEYS)

    def on_mount(self) -> None:
        if self._opened_paired:
            self.add_class("paired")
        self._load_list()
        self.set_interval(1, self._refresh_if_changed)

    def narrow(self, wanted: Filter) -> None:
        self.filter, self._pages = wanted, 1
        self._load_list()

    def refresh_list(self) -> None:
        self._load_list()

    def on_input_changed(self, event: Input.Changed) -> None:
        self.narrow(replace(self.filter, text=event.value))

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

    def action_filter(self) -> None:
        self.app.attempt(run_actions.choose_filter(self))

    def action_all_batches(self) -> None:
        wanted = replace(self.filter, batch=None if self.filter.batch else self._batch.id)
        self.narrow(wanted if self.can_filter_by_arm(wanted.batch) else replace(wanted, arm=""))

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

    def action_do(self, name: str) -> None:
        """Runs the function of this name in `run_actions`, if a run is on show."""
        if self.record:
            self.app.attempt(getattr(run_actions, name)(self))

    def action_label(self, judgement: Judgement) -> None:
        self.app.attempt(label_actions.label(self, judgement))

    def action_note(self) -> None:
        self.app.attempt(label_actions.note(self))

    def action_disagreements(self) -> None:
        self.app.attempt(label_actions.disagreements(self))

    def action_as_examples(self) -> None:
        self.app.attempt(label_actions.as_examples(self))

    def action_patterns(self) -> None:
        self.app.attempt(self._open_patterns())

    async def _open_patterns(self) -> None:
        patterns = PatternsScreen(self._batch, partial(RunsScreen, self._batch))
        if await self.app.push_screen_wait(patterns):
            self.dismiss()

    async def move_on(self) -> None:
        self.just_labelled = self.selected()
        self.labelled = await self.read(lambda store: read_labelled(store, self.filter.batch))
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

    def action_help(self) -> None:
        self.app.push_screen(key_help("Runs", _ABOUT, _KEYS))

    def action_back(self) -> None:
        if self.has_class("paired") and self._opened_paired:
            self.dismiss()
        elif self.has_class("paired"):
            self.action_pair()
        elif self._list.has_focus:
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
        found = self._found
        # While a search is being typed, its keys must not wait for each query.
        holding = nullcontext() if wanted.text else self.app.holding_keys()
        with holding, self.app.explaining():
            found, by_id = await self.read(lambda store: _listing(store, wanted, most))
            self.labelled = await self.read(lambda store: read_labelled(store, wanted.batch))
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
        box.border_subtitle = f"{listed} so far" if len(found) == most else listed
        self._load_selected()

    @work(group="open", exclusive=True)
    async def _load_selected(self) -> None:
        """Shows the selected run, and in the side-by-side view its partner."""
        run, other = self.selected(), None
        record = None
        # Keys wait, so that j and then p pins the run that j moved to.
        with self.app.holding_keys(), self.app.explaining():
            record = await self.read(lambda store: read_run(store, run)) if run else None
            if run and self.has_class("paired"):
                find = search.opposite if self._contrasting else search.partner
                partner = await self.read(lambda store: find(store, run))
                other = await self.read(lambda store: read_run(store, partner)) if partner else None
        pair = [each.run.id if each else None for each in (record, other)]
        is_new_pair, self._pair = pair != self._pair, pair
        self.record, records = record, [record, other]
        if other and other.run.arm == "baseline" and not self._contrasting:
            records.reverse()
        for page, shown in zip((self.page, self._other), records, strict=True):
            page.show(shown, self.filter.text)
        if self._contrasting and record and is_new_pair:
            self._turn_to_where_they_part(record, other)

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
        at = self._list.highlighted
        return None if at is None or at >= len(self._found) else self._found[at].id


def _listing(store: Store, wanted: Filter, most: int) -> tuple[list[Found], dict[int, Batch]]:
    """The runs to list, and their batches by id."""
    found = search.find_different(store, wanted, most)
    return found, {number: batches.get(store, number) for number in {run.batch for run in found}}
