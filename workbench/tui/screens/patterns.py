"""What sets a batch's bad runs apart, with a key that makes a rule or a case of each lead."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static
from textual.widgets.option_list import Option

from workbench.common.text import one_line
from workbench.investigation.authoring import answers
from workbench.investigation.patterns import follow_up
from workbench.investigation.patterns.relations import Relation
from workbench.investigation.patterns.samples import ANY_CHECK, Asked
from workbench.investigation.patterns.search import Lead, Patterns, read_patterns
from workbench.investigation.patterns.words import Unprompted
from workbench.report import patterns as wording
from workbench.report.labels import labelled_lines
from workbench.store.batches import Batch
from workbench.store.search import Filter
from workbench.tui.screens import from_reading
from workbench.tui.screens.reading import ReadingScreen, ScreenKey, attempted, key_bindings
from workbench.tui.snapshot import Pick
from workbench.tui.theme import paragraphs, text
from workbench.tui.widgets.keys import Choices

_Entry = Relation | Lead | Unprompted
_COUNT_WIDTH, _WIDEST, _MOST_WORDS = 9, 100, 100
_ABOUT = (
    "A lead is something that the bad runs have, or lack, more often than chance explains: a "
    "phrase, a column's value, a length or a tool. Identical replies count once. Below the leads "
    "are the words that many replies bring in by themselves, whether they are bad or not."
)
# fmt: off
_KEYS = [
    ScreenKey("enter", "", "Read", "Read the runs that it is true of"),
    ScreenKey("R", "make", "Rule", "Make a rule of a lead on replies"),
    ScreenKey("N", "make", "New case", "Make a case of a lead on rows"),
    ScreenKey("X", "next_check", "Next check", "Look at the next field or grader, or at all"),
    ScreenKey("L", "other_basis", "Labels/graders", "Go by your labels, or by the graders"),
    ScreenKey("O", "other_arm", "Other arm", "Look at the other arm"),
]
# fmt: on


class PatternsScreen(ReadingScreen[bool]):
    """Lists the leads and the unprompted words. It closes with whether it added a rule or case."""

    NAME, ABOUT, KEYS = "Patterns", _ABOUT, _KEYS
    BINDINGS = [*key_bindings(_KEYS)]

    def __init__(
        self,
        batch: Batch,
        runs_screen: Callable[[Filter], Screen[None]],
        asked: Asked | None = None,
    ) -> None:
        super().__init__()
        self._batch, self._runs_screen = batch, runs_screen
        self._asked = asked or Asked()
        self._found: Patterns | None = None
        self._listed: list[_Entry | None] = []  # None stands for a heading.
        self._summary, self._list = Static(text("Reading the runs…", "quiet")), Choices()

    def compose(self) -> ComposeResult:
        with Vertical(self._summary, self._list, classes="box") as box:
            box.border_title = text(f"{self._batch.name} · patterns")
        yield self.footer(without=None if len(self._batch.design.arms) > 1 else "other_arm")

    def on_mount(self) -> None:
        self.app.attempt(self._load())

    def on_resize(self) -> None:
        self._draw()

    def on_option_list_option_selected(self) -> None:
        if self.is_active:  # A double click selects twice.
            self._read_runs()

    def action_other_basis(self) -> None:
        if self._found:
            by_labels = self._found.samples.basis == "labels"
            self._asked = replace(
                self._asked, basis="graders" if by_labels else "labels", check=None
            )
            self.app.attempt(self._load())

    def action_next_check(self) -> None:
        if not (self._found and self._found.samples.checks):
            self.app.say("There is only one check.")
            return
        names = [*self._found.samples.checks, ANY_CHECK]
        check = names[(names.index(self._found.samples.check or ANY_CHECK) + 1) % len(names)]
        self._asked = replace(self._asked, basis="graders", check=check)
        self.app.attempt(self._load())

    def action_other_arm(self) -> None:
        if self._found:
            others = (arm for arm in self._batch.design.arms if arm != self._found.samples.arm)
            self._asked = replace(
                self._asked,
                arm=next(others, None),
                check=self._asked.check or self._found.samples.check,
            )
            self.app.attempt(self._load())

    @property
    def _chosen(self) -> _Entry | None:
        return None if (at := self._list.highlighted) is None else self._listed[at]

    async def _load(self) -> None:
        self._batch = self.as_it_is_now(self._batch)
        try:
            batch, asked = self._batch, self._asked
            self._found = await self.app.in_store(lambda store: read_patterns(store, batch, asked))
        finally:
            self._summary.update(text("There is nothing to look at.", "quiet"))
            self._draw()

    def _draw(self) -> None:
        if not (found := self._found):
            return
        lines = [(wording.scope_said(found), "heading")]
        if found.labelled.of_run:
            lines.append((" ".join(labelled_lines(found.labelled)), ""))
        # Above a relation, "no other lead" would read as if nothing had been found.
        if found.leads or not found.relations:
            lines.append((wording.leads_said(found), "quiet" if found.leads else "unclear"))
        if found.repeated:
            lines.append((wording.repeated_said(found), ""))
        self._summary.update(paragraphs(lines))
        sides = wording.sides(found) if found.bad or found.good else ()
        entries: list[tuple[str, Sequence[str], _Entry | None]] = []
        if related := found.relations:
            entries += [("", (), None), (wording.RELATED, ("failing",), None)]
            entries += [
                (wording.relation_said(x), (wording.relation_count(x),), x) for x in related
            ]
        if found.leads:
            entries += [("", (), None), ("Leads", sides, None)]
            entries += [(wording.lead_said(x), wording.lead_counts(x), x) for x in found.leads]
        if words := found.unprompted[:_MOST_WORDS]:
            entries += [("", (), None), (wording.UNPROMPTED, ("replies", *sides), None)]
            entries += [(x.word, wording.word_counts(found, x), x) for x in words]
        before, self._listed = self._chosen, [each for _, _, each in entries]
        self._list.set_options(
            Option(self._line(said, counts, not each), disabled=not each)
            for said, counts, each in entries
        )
        places = [at for at, each in enumerate(self._listed) if each]
        kept = (at for at in places if self._listed[at] == before)
        self._list.highlighted = next(kept, places[0] if places else None)

    def _line(self, said: str, counts: Sequence[str], is_heading: bool) -> Content:
        widest = len(f"{self._found.replies:,}") * 2 + 3 if self._found else 0
        figures = "".join(each.rjust(max(widest, _COUNT_WIDTH)) for each in counts)
        # Less the frame, its padding and a scroll bar.
        room = max(min(self.size.width - 5, _WIDEST) - len(figures), 8)
        start = text(said, "running" if is_heading else "").truncate(room, ellipsis=True, pad=True)
        return start + text(figures, "running" if is_heading else "")

    @attempted
    async def _read_runs(self) -> None:
        if not (chosen := self._chosen):
            return
        if isinstance(chosen, Unprompted):
            ids, said = chosen.runs, chosen.word
        elif isinstance(chosen, Relation):
            ids, said = chosen.runs, wording.relation_said(chosen)
        else:
            ids, said = chosen.bad + chosen.good, wording.lead_said(chosen)
        wanted = Filter(self._batch.id, runs=frozenset(ids), runs_label=said)
        await self.app.push_screen_wait(self._runs_screen(wanted))
        await self._load()  # Labels may have been added.

    @attempted
    async def action_make(self) -> None:
        if not ((found := self._found) and (chosen := self._chosen)):
            return
        if isinstance(chosen, Relation):
            self.app.say("A check already fails these. Go back, and press b to try a fix.")
            return
        if isinstance(chosen, Lead) and chosen.trait.place == "result":
            self.app.say("Press enter to read these runs, and there e to edit the result.")
            return
        if isinstance(chosen, Lead) and chosen.trait.of_input:
            added = await self._make_case(found, chosen)
        else:
            added = await self._make_rule(found, chosen)
        if added:
            self.dismiss(True)

    async def _make_rule(self, found: Patterns, chosen: Lead | Unprompted) -> bool:
        app, batch = self.app, self.as_it_is_now(self._batch)
        first = chosen.runs[0] if isinstance(chosen, Unprompted) else chosen.bad[0]
        case = follow_up.sample_of(found, first).case
        if isinstance(chosen, Unprompted):
            phrase, banned = chosen.word, True
        elif chosen.trait.kind == "phrase":
            phrase, banned = str(chosen.trait.value), chosen.present
        else:
            return await from_reading.ask_for_grader(
                app, batch, case, follow_up.grader_against(chosen)
            )
        rule, phrase = await asyncio.to_thread(follow_up.phrase_rule, found, phrase, banned=banned)
        return await from_reading.ask_for_rule(app, batch, case, phrase, rule)

    async def _make_case(self, found: Patterns, lead: Lead) -> bool:
        scenario = await from_reading.scenario_of(self.app, self._batch)
        case, column, values = await asyncio.to_thread(follow_up.values_with, found, lead, scenario)
        said = one_line(wording.lead_said(lead), 60)
        write = partial(answers.rows_as_case, scenario, case, column, values, said)
        subject = f"rows whose {said}"
        if added := await from_reading.ask_for_claim(self.app, scenario, "slice", subject, write):
            self.app.look_at(Pick(hypothesis=added.id))
        return bool(added)
