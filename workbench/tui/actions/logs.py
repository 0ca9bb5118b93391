"""Opening a log."""

from glob import glob
from os.path import expanduser
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import name_within
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Field, Form
from workbench.tui.screens.log import LogScreen

_PATTERNS = ("*.json*", "*.ndjson", "logs/*.json*", "traces/*.json*")
_INTRO = (
    "Requests as JSON or JSON Lines, OpenTelemetry spans, or an export of Langfuse, LangSmith, "
    "LiteLLM or Claude Code. For several files, use a pattern such as batch-*.jsonl."
)


async def open_log(app: BaseApp) -> None:
    """Opens the log that is being recorded, or else asks for one and offers the newest."""
    recorders = app.shown.investigation.recorders if app.shown.investigation else []
    recorders = [each for each in recorders if (app.root / each.file).is_file()]
    if live := [app.root / each.file for each in recorders if each.alive]:
        await app.push_screen(LogScreen(live[::-1]))
        return
    recorded = [each.file for each in recorders]
    near = [name_within(app.root, file) for each in _PATTERNS for file in app.root.glob(each)]
    example = f"such as {min(near, default='log.jsonl')}"
    field = Field("File", next(iter(recorded), ""), example, suggestions=[*recorded, *near])

    def submit(typed: str) -> list[Path]:
        path = app.root / expanduser(typed.strip())  # noqa: PTH111 (it never raises)
        found = [path] if path.is_file() else map(Path, glob(str(path)))  # noqa: PTH207
        if files := sorted(filter(Path.is_file, found)):
            return files
        raise InputError(f"There is no file `{typed.strip()}`. Type its path from {app.root}.")

    if files := await app.push_screen_wait(Form("Open a log", [field], submit, _INTRO, "Open")):
        await app.push_screen(LogScreen(files))
