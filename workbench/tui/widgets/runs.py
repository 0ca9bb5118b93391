"""The runs panel: the verdict, a mark per run for each case and arm, and the streaming replies."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from workbench.tui.commands import offer
from workbench.tui.snapshot import Evidence, RaceTable, ReplyRow, Snapshot
from workbench.tui.theme import glyph, paragraphs, text
from workbench.tui.widgets.keys import Scroll
from workbench.tui.widgets.panel import Panel

_ROOMY_WIDTH = 60


class RunsPanel(Panel):
    TITLE = "2 Runs"
    HELP = (
        "First come the finding in a few words and the next step; i has it in full.\n"
        "A mark per run, in starting order: ✓ pass, ✗ fail, ∅ no signal, ! error, ◌ in flight, "
        "– unfinished. "
        "The bar runs from 0 to 100%: the dot is the pass rate, and the thick line its 95% "
        "interval, which narrows as runs land. Below are the replies, as they stream. "
        "A dataset shows each arm's rate, then the gain in points: the dot is its mean, and the "
        "thick line every gain not yet ruled out. A verdict comes when the line clears zero or "
        "the margin. "
        "A case with a metric shows how each arm's values are spread, and their mean. Last come "
        "the cost, the tokens in→out and the time of each arm's average run. "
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
        self._evidence.show(shown.evidence, shown.race, offer(shown))
        self.set_class(bool(shown.race), "racing")
        self.set_class(bool(shown.replies), "replying")
        self.set_class(bool(shown.batch and shown.batch.alive), "live")
        for view, reply in zip(self._replies, (*shown.replies, None, None), strict=False):
            view.show(reply)

    def on_resize(self) -> None:
        self._evidence.on_resize()


class EvidenceView(Static):
    """A batch's headline, its caveats and the next step, then its cases or its ranking.

    A race's headline and table come first.
    """

    _evidence: Evidence | None = None
    _race: RaceTable | None = None
    _offer = ""
    _drawn = Content()

    def show(self, evidence: Evidence, race: RaceTable | None, offered: str) -> None:
        if (evidence, race, offered) != (self._evidence, self._race, self._offer):
            self._evidence, self._race, self._offer = evidence, race, offered
            self._draw()
            if evidence.ranking or evidence.details:  # The room changes as replies come and go.
                self.on_resize()

    def on_resize(self) -> None:
        # Drawn while the layout is under way, it would keep its old height.
        self.call_after_refresh(self._draw)

    def _draw(self) -> None:
        if not self.is_attached:  # A drawing that was put off can come after the screen has gone.
            return
        if not self._evidence:  # The store has not been read yet.
            return
        # Imported now, because it needs the statistics, which would delay the first frame.
        from workbench.tui.widgets.evidence import evidence_lines

        width, height = self.size.width, self.query_ancestor(Scroll).size.height
        roomy = width >= _ROOMY_WIDTH and self.screen.size.height >= 30
        lines = evidence_lines(self._evidence, self._race, self._offer, width, height, roomy)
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
