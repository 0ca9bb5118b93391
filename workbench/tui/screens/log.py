"""Browsing a log: its calls in a list to search, and the whole of the selected one."""

import asyncio
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from workbench.common.errors import InputError
from workbench.common.text import count, explained, one_line
from workbench.importers.logs.conversation import Conversation, conversation_in
from workbench.importers.logs.listing import Summary, conditions_typed, summaries
from workbench.importers.logs.log import Log
from workbench.tui.screens import log_actions
from workbench.tui.screens.log_actions import stop_if
from workbench.tui.screens.reading import ReadingScreen, ScreenKey, key_bindings
from workbench.tui.theme import paragraphs, text
from workbench.tui.widgets.keys import Choices, Scroll
from workbench.wire.model import ToolCall, Turn

_CALLS_PER_PAGE = 200
_LOOK_S = 0.25
_WAITING = "Waiting for the first call. Use your program, and its calls appear here."
_ABOUT = (
    "The model calls in a log. T2 1/3 is the first of three steps in the second trace. Search for "
    "words, or for conditions such as `reply~sorry & step=1` or `toxicity>0.5`. Nothing is spent."
)
# fmt: off
_KEYS = [
    ScreenKey("slash", "search", "Search",
              "Keep the calls that have some words, or meet conditions"),
    ScreenKey("N", "do('new_case')", "New case", "Make a case that sends this call again"),
    ScreenKey("D", "do('new_dataset')", "Dataset",
              "Add every call that the search keeps to a dataset"),
    ScreenKey("T", "do('new_replay')", "Replay",
              "Save this trace for an agent to replay, live from this step"),
    ScreenKey("tab", "app.focus_next", "Read", "Move between the list and the call"),
]
# Laying out more than this would hold up the keys.
_LAST_CHARS, _EARLIER_CHARS, _EARLIER_TURNS = 6000, 500, 30


# fmt: on


class LogScreen(ReadingScreen[None]):
    """Reads the log in threads, so that a large one holds up no key and can be left at once.

    A log that is being recorded is read again as it grows.
    """

    NAME, ABOUT, KEYS = "Log", _ABOUT, _KEYS
    BINDINGS = [*key_bindings(_KEYS)]

    def __init__(self, files: Sequence[Path]) -> None:
        super().__init__()
        self._files = files
        self._opened: Log | None = None
        self._on_page: object = None  # The place of the call that is shown.
        self._acting = 0  # Actions that are using `_opened`, which must stay open for them.
        self._found: list[Summary] = []
        self._rest: Iterator[Summary] | None = None  # None while a page is read, and at the end.
        self._left, self._superseded = threading.Event(), threading.Event()
        self._list, self._page = Choices(), Static()
        self._search = Input(placeholder="/ to search, as for sorry or reply~sorry", compact=True)
        self._list_box = Vertical(self._search, self._list, id="list", classes="box")
        self._page_box = Scroll(self._page, classes="box")

    def compose(self) -> ComposeResult:
        yield self._list_box
        yield self._page_box
        yield self.footer()

    def on_mount(self) -> None:
        self._say("Reading the log…")
        self._follow()

    def on_unmount(self) -> None:
        self._left.set()
        self._superseded.set()
        if self._opened:
            self._opened.close()

    def on_input_changed(self) -> None:
        self._start_search()

    def on_input_submitted(self) -> None:
        self._list.focus()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_index == len(self._found) - 1 and self._rest:
            rest, self._rest = self._rest, None
            self._read_on(rest)
        self._show_selected()

    def on_option_list_option_selected(self) -> None:
        self._page_box.focus()

    def action_search(self) -> None:
        self._search.focus()

    def action_back(self) -> None:
        if self._list.has_focus:
            self.dismiss()
        else:
            self._list.focus()

    def action_do(self, name: str) -> None:
        if not (self._opened and (selected := self._selected())):
            self.app.say("No call is selected.")
            return
        browsing = log_actions.Browsing(self._opened, selected.call, self._search.value)
        self._acting += 1

        async def act() -> None:
            try:
                await getattr(log_actions, name)(self.app, browsing)
            finally:
                self._acting -= 1

        self.app.attempt(act())

    @property
    def _is_recorded(self) -> bool:
        """Whether a recorder is writing one of the files now."""
        investigation = self.app.shown.investigation
        recorders = investigation.recorders if investigation else []
        return any(x.alive and self.app.root / x.file in self._files for x in recorders)

    @work(group="open")
    async def _follow(self) -> None:
        """Reads the log, and again whenever a recorder has added to it."""
        name, read, was_recorded = one_line(", ".join(x.name for x in self._files), 50), None, True
        while True:
            began, is_recorded = time.monotonic(), self._is_recorded
            self._list_box.border_title = text(name + (" · recording" if is_recorded else ""))
            if is_recorded or was_recorded:
                sizes = [file.stat().st_size for file in self._files if file.exists()]
                if sizes == read or await self._open(is_recorded):
                    read, was_recorded = sizes, is_recorded
            # A long log is read less often, to leave the interpreter to the keys.
            await asyncio.sleep(max(_LOOK_S, 3 * (time.monotonic() - began)))

    async def _open(self, is_recorded: bool) -> bool:
        """Reads the files afresh. Returns False if that has to wait for an action to end."""
        if self._acting:
            return False
        try:
            log = await asyncio.to_thread(Log, self._files, partial(stop_if, self._left))
        except (InputError, OSError) as error:
            if is_recorded and not self._opened:
                self._say(_WAITING)
            else:
                self._say(explained(error), "error")
            return True
        if self._acting:
            log.close()
            return False
        if not (self._opened or is_recorded):
            self._opened = log
            self._start_search()
            return True
        return await self._catch_up(log)

    async def _catch_up(self, log: Log) -> bool:
        """Lists a log that has grown. The cursor stays on its call, or follows the newest."""
        typed, width = self._search.value, self.size.width - 5
        # A recorder only adds lines, so a call that has kept its numbers need not be read again.
        known = {summary.call: summary for summary in self._found}

        def read() -> list[tuple[Summary, Option]]:
            with suppress(InputError):  # The search has said what is wrong with it.
                where = conditions_typed(typed)
                new = (call for call in log.calls() if call not in known)
                found = summaries(log, new, where, partial(stop_if, self._left))
                every = known | {summary.call: summary for summary in found}
                kept = filter(None, map(every.get, log.calls()))
                return [(x, Option(call_line(x, width))) for x in kept]
            return []

        page = await asyncio.to_thread(read)
        if self._acting or typed != self._search.value:
            log.close()
            return False
        self._end_search()
        selected, earlier, self._opened = self._selected(), self._opened, log
        place = selected.call.place if selected else None
        follows = place == max((x.call.place for x in self._found), default=None)
        self._found, self._rest = [], None
        self._list.clear_options()
        self._add(page)
        if places := [summary.call.place for summary, _ in page]:
            stays = place if place in places and not follows else None
            self._list.highlighted = places.index(stays or max(places))
        if earlier:
            earlier.close()
        return True

    def _end_search(self) -> None:
        self._superseded.set()
        self._superseded = threading.Event()
        self.workers.cancel_group(self, "list")
        self.workers.cancel_group(self, "page")

    def _start_search(self) -> None:
        if not (log := self._opened):
            return
        self._end_search()
        self._found, self._rest = [], None
        self._list.clear_options()
        self._list_box.border_subtitle = ""
        self._say("Searching…")
        try:
            where = conditions_typed(self._search.value)
        except InputError as error:
            self._say(str(error), "error")
        else:
            self._read_on(summaries(log, log.calls(), where, partial(stop_if, self._superseded)))

    @work(group="list")
    async def _read_on(self, found: Iterator[Summary]) -> None:
        """Adds the next page of calls to the list."""
        width = self.size.width - 5

        def read() -> list[tuple[Summary, Option]]:
            return [(x, Option(call_line(x, width))) for x in islice(found, _CALLS_PER_PAGE)]

        try:
            page = await asyncio.to_thread(read)
        except (InputError, OSError) as error:
            self._say(explained(error), "error")
            return
        self._rest = found if len(page) == _CALLS_PER_PAGE else None
        self._add(page)
        if self._found and self._list.highlighted is None:
            self._list.highlighted = 0

    def _add(self, page: list[tuple[Summary, Option]]) -> None:
        assert self._opened
        self._found += [summary for summary, _ in page]
        self._list.add_options([option for _, option in page])
        listed = f"{len(self._found):,}{'+' if self._rest else ''}"
        status = f"{listed} of {count(self._opened.size, 'call')}"
        if self._opened.skipped:
            status += f" · {count(self._opened.skipped, 'entry', 'entries')} held no request"
        self._list_box.border_subtitle = text(status)
        if not self._found:
            self._say("No call matches the search.")

    @work(group="page", exclusive=True)
    async def _show_selected(self) -> None:
        if not (self._opened and (summary := self._selected())):
            return
        call = summary.call
        try:
            said = await asyncio.to_thread(conversation_in, self._opened, call)
        except (InputError, OSError) as error:
            self._page_box.border_title = text(f"Record {call.number}")
            self._page.update(text(explained(error), "error"))
            return
        step = f" · step {call.step} of {call.steps}" if call.steps > 1 else ""
        self._page_box.border_title = text(f"Record {call.number}{step}")
        self._page.update(paragraphs(call_page(summary, said)))
        if call.place != self._on_page:
            self._page_box.scroll_home(animate=False)
        self._on_page = call.place

    def _selected(self) -> Summary | None:
        at = self._list.highlighted
        return self._found[at] if at is not None and at < len(self._found) else None

    def _say(self, message: str, tone: str = "quiet") -> None:
        """Puts a message in place of the call."""
        self.workers.cancel_group(self, "page")
        self._page_box.border_title = ""
        self._page.update(text(message, tone))


def call_line(summary: Summary, width: int) -> Content:
    """Its number, its place in its trace, and as much of its input and reply as fits."""
    call, brief = summary.call, summary.brief
    step = f"T{call.trace} {call.step}/{call.steps}" if call.steps > 1 else ""
    head = f"{call.number:>4} {step}".ljust(13 if step else 5) + " "
    if summary.problem:
        return text(head, "quiet") + text(brief["input"], "error")
    room = max((width - len(head) - 3) // 2, 10)
    asked = one_line(brief["input"], room).ljust(room)
    return text(head, "quiet") + text(asked) + text(" → ", "quiet") + text(brief["reply"])


def call_page(summary: Summary, said: Conversation) -> Iterator[Content]:
    """The last message and the reply come first, since a conversation may be long."""
    scores = [f"{name} {value}" for name, value in summary.scores.items()]
    tools = said.settings["params"].get("tools")
    offered = count(len(tools), "tool") if isinstance(tools, list) else ""
    yield text(" · ".join(filter(None, [said.settings["model"], offered, *scores])), "quiet")
    *earlier, last = said.turns
    yield from _turn(last, _LAST_CHARS)
    yield _labelled("reply", said.reply or "(none was logged)", _LAST_CHARS, "heading")
    if said.lost:
        yield from (Content(), text("Not carried over", "heading"))
        yield from (text(one_line(each, 300), "unclear") for each in said.lost[:_EARLIER_TURNS])
    if said.system or earlier:
        yield from (Content(), text("Before that", "heading"))
    if said.system:
        yield _labelled("system", said.system, _LAST_CHARS)
    if len(earlier) > _EARLIER_TURNS:
        yield text(f"… {count(len(earlier) - _EARLIER_TURNS, 'earlier message')}", "quiet")
    for turn in earlier[-_EARLIER_TURNS:]:
        yield from _turn(turn, _EARLIER_CHARS)


def _turn(turn: Turn, most: int) -> Iterator[Content]:
    if turn["content"] or "tool_calls" not in turn:
        yield _labelled("result" if turn["role"] == "tool" else turn["role"], turn["content"], most)
    for call in turn.get("tool_calls", []):
        arguments = ToolCall(call["name"], call["arguments"]).arguments_text
        yield _labelled("called", f"{call['name']} {arguments}", most)


def _labelled(label: str, said: str, most: int, tone: str = "quiet") -> Content:
    rest = text(f"… {count(len(said) - most, 'more character')}", "quiet") if said[most:] else ""
    return text(f"{label}  ", tone) + text(said[:most]) + rest
