"""The log that `workbench record` writes: a line for each call, as it was sent and answered."""

from workbench.importers.logs.record import CallRecord, Entry, Format, Related, seconds, table, word
from workbench.wire.model import Json
from workbench.wire.table import DIALECTS

# Every line starts with these. So a line that a kill has torn is told from a damaged log.
HEAD = {"recorded_by": "workbench"}
LINE_START = '{"recorded_by": "workbench"'


def is_torn(rest: str, *, follows_a_line: bool) -> bool:
    """Whether the text that ends a file, and is no JSON, is a line that was being written."""
    is_ours = rest.startswith(LINE_START) or (follows_a_line and LINE_START.startswith(rest))
    return is_ours and "\n" not in rest


def _entries(item: Json) -> list[Entry] | None:
    if not HEAD.items() <= item.items():
        return None
    is_chat = word(item, "api") in DIALECTS
    return [Entry(is_chat, trace=word(item, "conversation"), started=seconds(item.get("at")))]


def _record(item: Json, _: Related) -> CallRecord:
    record = CallRecord(table(item.get("request")), item.get("response"), url=word(item, "url"))
    record.dialect, record.verbatim = DIALECTS[word(item, "api")], True
    if error := word(item, "error"):
        record.guesses.append(f"The call failed, so it has no reply: {error}")
    return record


FORMAT = Format(_entries, _record, advice="The program has made no chat call.")
