"""The runs panel: the verdict, a mark per run for each case and arm, and the streaming replies."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from workbench.common.text import at_least, at_most, one_line
from workbench.tui.snapshot import ArmRow, CaseRow, Evidence, RaceTable, ReplyRow, Snapshot
from workbench.tui.theme import glyph, paragraphs, text, word
from workbench.tui.widgets.bars import rate_bar
from workbench.tui.widgets.dataset import dataset_lines
from workbench.tui.widgets.keys import Scroll
from workbench.tui.widgets.panel import Panel
from workbench.tui.widgets.race import race_lines
from workbench.tui.widgets.suspects import suspect_lines

_ARM_WIDTH = 9
_ROOMY_WIDTH = 60
_MOST_MARKS = 40


class RunsPanel(Panel):
    TITLE = "2 Runs"
    HELP = (
        "A mark per run, in starting order: ✓ pass, ✗ fail, ∅ no signal, ! error, ◌ in flight, "
        "– unfinished. "
        "The bar runs from 0 to 100%: the dot is the pass rate, and the thick line its 95% "
        "interval, which narrows as runs land. Below are the replies, as they stream. "
        "A dataset shows each arm's rate, then the gain in points: the dot is its mean, and the "
        "thick line every gain not yet ruled out. A verdict comes when the line clears zero or "
        "the margin. "
        "A race has a line for each rival, and under its table the batch of the underlined one. "
        "A search shows each piece of the difference, with the chance that it carries the effect."
    )
    BINDINGS = [Binding("enter", "screen.do('views.runs')", show=False)]

    def __init__(self) -> None:
        super().__init__()
        self._evidence = EvidenceView()
        self._replies = (ReplyView(), ReplyView())

    def compose(self) -> ComposeResult:
        yield Scroll(self._evidence)
        yield Horizontal(*self._replies)

    def show(self, shown: Snapshot) -> None:
        self.label((shown.race or shown.evidence).title, shown.clock)
        self._evidence.show(shown.evidence, shown.race)
        self.set_class(bool(shown.race), "racing")
        self.set_class(bool(shown.replies), "replying")
        self.set_class(bool(shown.batch and shown.batch.alive), "live")
        for view, reply in zip(self._replies, (*shown.replies, None, None), strict=False):
            view.show(reply)

    def on_resize(self) -> None:
        self._evidence.on_resize()


class EvidenceView(Static):
    """A batch's headline, then its cases or a search's suspects, then its remarks.

    A race's table comes before all that.
    """

    _evidence = Evidence()
    _race: RaceTable | None = None
    _drawn = Content()

    def show(self, evidence: Evidence, race: RaceTable | None) -> None:
        if (evidence, race) != (self._evidence, self._race):
            self._evidence, self._race = evidence, race
            self._draw()
            if evidence.suspects:  # Their room changes as the replies come and go.
                self.on_resize()

    def on_resize(self) -> None:
        # Drawn while the layout is under way, it would keep its old height.
        self.call_after_refresh(self._draw)

    def _draw(self) -> None:
        if not self.is_attached:  # A drawing that was put off can come after the screen has gone.
            return
        evidence, width = self._evidence, self.size.width
        roomy = width >= _ROOMY_WIDTH and self.screen.size.height >= 30
        lines: list[Content] = []
        if self._race:
            lines += [*race_lines(self._race, width), Content(), text(evidence.title, "heading")]
        lines += [text(*line) for line in evidence.headline if line[0]]
        if evidence.suspects and width:
            said = [*lines, *(text(*line) for line in evidence.remarks)]
            taken = sum(len(line.wrap(width)) for line in said)
            room = self.query_ancestor(Scroll).size.height - taken
            lines += suspect_lines(evidence.suspects, width, room)
        for case in evidence.cases:
            if roomy:
                lines.append(Content())
            if case.dataset:
                lines += dataset_lines(case, case.dataset, width)
            else:
                lines += _case_lines(case, width, roomy)
        lines += [text(*line) for line in evidence.remarks]
        drawn = paragraphs(lines)
        if not drawn.is_same(self._drawn):
            self._drawn = drawn
            self.update(drawn)


class ReplyView(Widget):
    """One reply: its newest words while it streams, and its start once it is whole."""

    _reply: ReplyRow | None = None

    def show(self, reply: ReplyRow | None) -> None:
        if reply != self._reply or self.display != bool(reply):
            self._reply, self.display = reply, bool(reply)
            self.refresh()

    def render(self) -> Content:
        if not (reply := self._reply):
            return Content()
        width, height = max(self.size.width, 1), max(self.size.height - 1, 1)
        heading = glyph(reply.outcome) + text(f" R{reply.run} {reply.arm}", "quiet")
        if reply.refused:
            heading += text(" refusal", "unclear")
        if reply.cut:
            heading += text(" cut short", "unclear")
        most, streaming = width * height * 2, reply.outcome == "running"
        if streaming:
            body = text(reply.text[-most:].strip() + "▍")
        else:
            body = text(reply.text[:most].strip())
        lines = [part for line in body.split(allow_blank=True) for part in line.wrap(width)]
        if len(lines) > height and not streaming:
            lines = [*lines[: height - 1], lines[height - 1].truncate(width - 1) + "…"]
        return paragraphs([heading, *lines[-height:]])


def _case_lines(case: CaseRow, width: int, roomy: bool) -> Iterator[Content]:
    """A case's heading and verdict, and a line for each arm."""
    heading = text(one_line(case.name), "heading") + text(f" {case.kind}", "quiet")
    if case.verdict:
        heading += Content(" → ") + word(case.verdict)
    if case.fisher_p and len(heading) + len(case.fisher_p) + 2 <= width:
        heading += text(f"  {case.fisher_p}", "quiet")
    yield heading
    if case.sentence:
        yield text(case.sentence, "quiet")
    counts = max(len("{}/{}".format(*arm.count)) for arm in case.arms)
    for arm in case.arms:
        yield _arm_line(arm, width, max(counts, 5))
        if arm.remark:
            remark = " " * (_ARM_WIDTH if roomy else 1) + one_line(arm.remark, 500)
            yield text(remark, "quiet").truncate(width, ellipsis=True)


def _arm_line(arm: ArmRow, width: int, counts: int) -> Content:
    """An arm's name, marks, pass count and rate bar. `counts` is the width of the count."""
    figures = ""
    if width >= 50:
        if arm.interval:
            low, high = arm.interval
            figures = f"{at_least(low).removesuffix('%')}–{at_most(high)}"
        figures = f" {figures:>7}"
    shared = width - _ARM_WIDTH - counts - 2 - len(figures)
    bar = max(width // 4, shared - _MOST_MARKS, 6)
    room = max(shared - bar, 3)
    if arm.runs > min(room, len(arm.marks)):  # The earliest marks give way to an ellipsis.
        marks = [text("…", "quiet"), *map(glyph, arm.marks[1 - room :])]
    else:
        marks = [glyph(mark) for mark in arm.marks[-room:]]
    return Content.assemble(
        arm.name.ljust(_ARM_WIDTH),
        *marks,
        " " * (room - len(marks)),
        " {}/{} ".format(*arm.count).rjust(counts + 2),
        rate_bar(arm.count, arm.interval, bar),
        text(figures, "quiet"),
    )
