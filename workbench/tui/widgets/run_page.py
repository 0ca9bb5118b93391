"""One run: its line in a list, and its page of reply, grades, request, steps, files and stderr."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.events import Click
from textual.widgets import Static

from workbench.common.money import usd
from workbench.common.text import count, one_line, printable
from workbench.investigation.labels import Labelled
from workbench.investigation.run_record import RunRecord
from workbench.notebook.entries import Label
from workbench.procedures.presenting.checks import failure_said
from workbench.report.labels import label_said, labelled_lines
from workbench.report.runs import embeddings_said, step_heading, step_parts
from workbench.store.batches import Batch
from workbench.store.grades import Grade
from workbench.store.input_rows import InputRow
from workbench.store.search import Found
from workbench.tui.theme import glyph, outcome_now, paragraphs, text, word
from workbench.tui.widgets.keys import Scroll
from workbench.wire.embeddings import inputs_of

_SHOWN_EMBEDDED = 20
TABS = ("Reply", "Request", "Steps", "Files", "Stderr")
# Laying out more than this would hold up the keys.
_SHOWN_CHARS, _SHOWN_LINES = 30_000, 600
_SHORT_CHARS, _SHORT_LINES = 600, 12
_SHOWN_CELLS, _CELL_CHARS = 50, 300
_STEPS_CHARS, _SHOWN_STEPS = 2_500, 12  # Of the Steps tab.
# Of each message after the first step that is shown.
_START_CHARS = 600
_BRIEF_CHARS = 26
_TONES = {"reply": "heading", "calls": "running", "error": "error"}


class RunPage(Vertical):
    """Shows one run, a tab at a time."""

    tab = TABS[0]
    step = 1  # The first that the Steps tab shows.
    _record: RunRecord | None = None
    _searched = ""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        # Held, not queried: a run may finish loading before they are mounted, or after they go.
        self._tabs, self._body = Static(classes="tabs"), Static(classes="body")
        self._scroll = Scroll(self._body)

    def compose(self) -> ComposeResult:
        yield self._tabs
        yield self._scroll

    @property
    def plain(self) -> str:
        """The tab's text, for copying."""
        if not self._record:
            return ""
        if self.tab == "Reply":
            return self._record.run.reply
        return paragraphs(self._lines(self._record)).plain

    def show(self, record: RunRecord | None, searched: str) -> None:
        """Shows a run, with the searched text highlighted.

        The same run keeps its scroll position.
        """
        if (record, searched) != (self._record, self._searched) or not record:
            same_run = record and self._record and record.run.id == self._record.run.id
            if not same_run:
                self.step = 1
            elif record and self._record and self._record.run.state == "running":
                self._follow(self.steps, record)
            self._record, self._searched = record, searched
            self._draw(from_top=not same_run)

    def _follow(self, steps_before: int, record: RunRecord) -> None:
        """Keeps the newest step of a live run in view, unless the reader has gone back."""
        if self.step >= steps_before - 1:
            self.step = max(len(record.conversation) - 1, 1)

    @property
    def steps(self) -> int:
        return len(self._record.conversation) if self._record else 0

    def turn_to_step(self, step: int) -> None:
        self.step = step
        self.turn_to("Steps")

    def take_focus(self) -> None:
        self._scroll.focus()

    def turn_to(self, tab: str) -> None:
        self.tab = tab
        self._draw(from_top=True)

    def on_click(self, click: Click) -> None:
        if click.widget is self._tabs:
            ends = {tab: len("  ".join(TABS[: at + 1])) for at, tab in enumerate(TABS)}
            self.turn_to(next((tab for tab in TABS if click.x <= ends[tab]), TABS[-1]))

    def _draw(self, *, from_top: bool) -> None:
        record = self._record
        self._tabs.update(tab_bar(TABS, self.tab))
        body = paragraphs(self._lines(record)) if record else text("No run to show.", "quiet")
        self._body.update(body)
        self.border_title = self.border_subtitle = None
        if record:
            run, outcome = record.run, outcome_now(record.outcome, record.batch.alive)
            graded = text("no grader", "quiet") if record.only_gathered else word(outcome)
            self.border_title = (
                text(f"{record.name} {record.batch.design.true_arm(run.arm)} · ") + graded
            )
            facts = []
            if run.seconds:
                facts.append(f"{run.seconds:.1f} s")
            if waited := run.details.get("waited"):
                facts.append(f"waited {waited:.1f} s")
            if run.cost:
                facts.append(usd(run.cost, record.notional))
            self.border_subtitle = " · ".join(facts)
        if from_top:
            self._scroll.scroll_home(animate=False)

    def _lines(self, record: RunRecord) -> Iterator[Content]:
        """The lines of the present tab."""
        if self.tab == "Reply":
            yield from self._reply_lines(record)
            return
        if self.tab == "Steps" and (record.conversation or record.embeddings):
            marked = partial(self._highlighted, record=record)
            yield from _step_lines(record, self.step, marked, brief=self.screen.has_class("paired"))
            return
        sections: list[tuple[str, str]] = {
            "Request": [*_request_sections(record), *_embedding_sections(record)],
            "Steps": [(e["type"], e["text"]) for e in record.run.details.get("transcript", ())],
            "Files": record.files,
            "Stderr": record.stderr,
        }[self.tab]
        for heading, content in sections:
            yield text(one_line(heading), "running")
            yield from (self._highlighted(content, record), Content())
        if not sections:
            yield text(f"This run has no {self.tab.lower()}.", "quiet")
            if self.tab == "Steps" and "gateway" not in record.run.request["settings"]:
                yield text("To see a program's model calls, give it a [gateway].", "quiet")

    def _reply_lines(self, record: RunRecord) -> Iterator[Content]:
        run = record.run
        reply = [self._highlighted(run.reply, record) if run.reply else text("(empty)", "quiet")]
        if run.refused:
            reply.append(text("The provider marked this reply as a refusal.", "unclear"))
        if run.cut:
            reply.append(text("Cut short by the token limit or a filter.", "unclear"))
        if run.error:
            reply.append(text(run.error, "error"))
        grades = [paragraphs(_grade_lines(x)) for x in record.grades if not record.only_gathered]
        if label := record.label:
            grades.insert(0, text("Your label ", "heading") + text(label_said(label), label.label))
        # Under a long reply the grades would be out of view.
        long = len(run.reply) > _SHORT_CHARS or run.reply.count("\n") > _SHORT_LINES
        parts = [*grades, paragraphs(reply)] if long else [paragraphs(reply), *grades]
        if row := record.row:
            asked = [self._cell("input", row.text, record)]
            if row.expected is not None:
                asked.append(self._cell("expected", row.expected, record))
            parts = [paragraphs(asked), *parts, paragraphs(self._row_lines(row, record))]
        yield Content("\n\n").join(parts)
        if earlier := [grade for grade in record.earlier if not grade.had_no_grader]:
            yield from (Content(), text("Before regrading", "quiet"))
            yield from (line for grade in earlier for line in _grade_lines(grade))

    def _row_lines(self, row: InputRow, record: RunRecord) -> Iterator[Content]:
        yield text(f"Row {one_line(row.name)}", "heading")
        for column, cell in islice(row.cells.items(), _SHOWN_CELLS):
            yield self._cell(column, cell, record)

    def _cell(self, label: str, cell: str, record: RunRecord) -> Content:
        """A value of the run's row, cut short. The Request tab has the whole input."""
        value = self._highlighted(one_line(cell, _CELL_CHARS), record, rules=False)
        return text(f"{one_line(label, 40)}  ", "running") + value

    def _highlighted(self, content: str, record: RunRecord, *, rules: bool = True) -> Content:
        """The text, cut if very long, with what rules matched and what was searched marked."""
        kept = "\n".join(content[:_SHOWN_CHARS].split("\n")[:_SHOWN_LINES])
        marked = text(kept.rstrip("\n"))
        fired = record.matched if rules and self.tab in ("Reply", "Files") else []
        for phrases, style in (
            (fired, "underline $text-error on $error 20%"),
            ([self._searched], "reverse"),
        ):
            if pattern := "|".join(re.escape(printable(each)) for each in phrases if each.strip()):
                marked = marked.highlight_regex(
                    f"(?i){pattern}", style=style, maximum_highlights=500
                )
        if more := len(content) - len(kept):
            marked += text(f"\n… {more:,} more characters are stored.", "unclear")
        return marked


def tab_bar(titles: Sequence[str], chosen: str) -> Content:
    return Content("  ").join(
        Content.styled(title, "bold underline $text-primary")
        if title == chosen
        else text(title, "quiet")
        for title in titles
    )


def _request_sections(record: RunRecord) -> list[tuple[str, str]]:
    """The parts of the run's request, each as a heading and a text."""
    request = record.run.request
    settings = json.dumps(request["settings"], indent=1, ensure_ascii=False)
    sections = [("settings", settings[2:-2])]  # Without the lines of its outer braces.
    if request["system"]:
        sections.append(("system", request["system"]))
    sections += [(turn["role"], _turn_text(turn)) for turn in request["turns"]]
    sections += [("follow-up", each) for each in request.get("follow_ups", ())]
    if "live_from" in request:
        sections.append(
            ("recording", f"{request['recording']}, live from step {request['live_from']}")
        )
    return sections + [("image", image) for image in request["images"]]


def _grade_lines(grade: Grade) -> Iterator[Content]:
    score = f"  score {grade.mean_score:.3g}" if grade.is_scored else ""
    yield text(f"{grade.case} ", "heading") + word(grade.outcome) + text(score)
    for check in grade.checks:
        said = " ".join(check.detail[:2000].split())
        more = [line for line in check.lines if line.removesuffix("…") not in said]
        detail = "; ".join(filter(None, [check.detail[:2000], *more]))
        if check.parts and check.parts[0].detail != check.detail:
            detail = ""  # Its fields say it.
        weight = "" if check.weight == 1 else f" ×{check.weight:g}"
        yield Content.assemble(
            " ", glyph(check.outcome), text(f" {check.grader}{weight}  "), text(detail, "quiet")
        )
        for part in sorted(check.parts, key=lambda each: each.outcome == "pass"):
            said = failure_said(part) if part.outcome == "fail" else part.given or ""
            name = text(f" {part.grader}  ")
            yield Content.assemble("   ", glyph(part.outcome), name, text(said, "quiet"))


def _turn_text(turn: dict[str, object]) -> str:
    calls = turn.get("tool_calls")
    return str(turn["content"]) + (f"\n{json.dumps(calls, ensure_ascii=False)}" if calls else "")


def _step_lines(
    record: RunRecord, first: int, marked: Callable[[str], Content], *, brief: bool
) -> Iterator[Content]:
    """The step `first` whole, and the start of those after it. `marked` highlights a text.

    With `brief`, a prompt takes one line, which leaves the room to what the model did.
    """
    steps, used = record.conversation, 0
    if first == 1:
        yield from _embedding_lines(record, 0)
    if first > len(steps):
        yield text(f"This run ended after {count(len(steps), 'step')}.", "quiet")
    for shown, exchange in enumerate(steps[first - 1 :]):
        if shown == _SHOWN_STEPS or used > _STEPS_CHARS:
            later = count(len(steps) - exchange.step.number + 1, "more step")
            yield text(f"… {later}. Press ] to move on.", "quiet")
            return
        name, about = step_heading(exchange.step, record.notional)
        yield text(f"{name} of {len(steps)}", "heading") + text(f"  {about}", "quiet")
        for label, said in step_parts(exchange):
            if brief and label in ("system", "user"):
                said = one_line(said, _BRIEF_CHARS)
            elif shown and len(said) > _START_CHARS:
                said = f"{said[:_START_CHARS]}…"
            used += len(said)
            yield text(f"{label}  ", _TONES.get(label, "quiet")) + marked(said)
        if exchange.step.seconds is None and record.run.state == "running":
            yield text("reply  ", "heading") + marked(record.run.reply)
        yield Content()
        yield from _embedding_lines(record, exchange.step.number)


def _embedding_lines(record: RunRecord, step: int) -> Iterator[Content]:
    """One line for all the embeddings that came after a step."""
    if calls := record.embeddings_after(step):
        yield text(f"{embeddings_said(calls, record.notional)} (see Request)", "quiet")
        yield Content()


def _embedding_sections(record: RunRecord) -> Iterator[tuple[str, str]]:
    for step in dict.fromkeys(call.number for call in record.embeddings):
        texts = [x for call in record.embeddings_after(step) for x in inputs_of(call.request)]
        lines = [one_line(each, _START_CHARS) for each in texts[:_SHOWN_EMBEDDED]]
        if more := len(texts) - len(lines):
            lines.append(f"… {more:,} more, which `workbench show --all` lists")
        yield f"embedded after step {step}" if step else "embedded first", "\n".join(lines)


def run_line(run: Found, label: Label | None, batch: Batch, *, among_others: bool) -> Content:
    """The line of one of the batch's runs. `among_others` is for a list of every batch's."""
    marks = [f"{batch.name}/R{run.id}" if among_others else f"R{run.id}"]
    gathered = not among_others and batch.design.only_gathers
    if not gathered:  # With no outcomes to go by, the reply needs the room.
        marks.append(batch.design.true_arm(run.arm))
    if run.identical:
        marks.append(f"×{len(run.identical) + 1:,}")
    if run.refused:
        marks.append("refusal")
    if run.cut:
        marks.append("cut short")
    sign = glyph(outcome_now(run.outcome, batch.alive))
    if gathered and run.outcome == "no_signal":
        sign = text("·", "quiet")
    own = text(f" {label.label}", label.label) if label else Content()
    name = text(f" {' '.join(marks)} ", "quiet")
    line = Content.assemble(sign, own, name, text(one_line(run.start)))
    if run.input is None:
        return line
    expected = "" if run.expected is None else f"{one_line(run.expected, 14)} ← "
    return Content.assemble(
        line, "\n  ", text(expected, "running"), text(one_line(run.input), "quiet")
    )


def labels_banner(labelled: Labelled) -> Content:
    if not labelled.of_run:
        return text("Press g for good or x for bad, and then W to say why.", "running")
    banner = text(" ".join(labelled_lines(labelled)))
    if any(each.disagreed for each in labelled.agreements):
        banner += text(" Press A to see where.", "running")
    return banner
