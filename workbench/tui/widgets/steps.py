"""A run's steps as a conversation, from any one of them on."""

from collections.abc import Callable, Iterator

from textual.content import Content

from workbench.common.text import count, one_line
from workbench.investigation.run_record import RunRecord
from workbench.report.steps import step_heading, step_parts
from workbench.tui.theme import text

# Laying out more than this would hold up the keys.
_SHOWN_CHARS, _SHOWN_STEPS = 2_500, 12
# Of each message after the first step that is shown.
_START_CHARS = 600
_BRIEF_CHARS = 26
_TONES = {"reply": "heading", "calls": "running", "error": "error"}


def step_lines(
    record: RunRecord, first: int, marked: Callable[[str], Content], *, brief: bool
) -> Iterator[Content]:
    """The step `first` whole, and the start of those after it. `marked` highlights a text.

    With `brief`, a prompt takes one line, which leaves the room to what the model did.
    """
    steps, used = record.conversation, 0
    if first > len(steps):
        yield text(f"This run ended after {count(len(steps), 'step')}.", "quiet")
    for shown, exchange in enumerate(steps[first - 1 :]):
        if shown == _SHOWN_STEPS or used > _SHOWN_CHARS:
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
