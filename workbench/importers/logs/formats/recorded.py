"""The log that `workbench record` writes: a line for each call, as it was sent and answered."""

from workbench.importers.logs.record import (
    CallRecord,
    Entry,
    Format,
    Related,
    seconds,
    table,
    tables,
    word,
)
from workbench.wire.model import Json
from workbench.wire.table import DIALECTS

# Every line starts with these. So a line that a kill has torn is told from a damaged log.
HEAD = {"recorded_by": "workbench"}
LINE_START = '{"recorded_by": "workbench"'
_GOES_ON_FROM = "previous_response_id"


def is_torn(rest: str, *, after: object) -> bool:
    """Whether the text that ends a file, and is no JSON, is a line that was being written.

    `after` is the value before it, which tells whose line it is when too little was written.
    """
    follows_ours = isinstance(after, dict) and HEAD.items() <= after.items()
    is_ours = rest.startswith(LINE_START) or (follows_ours and LINE_START.startswith(rest))
    return is_ours and "\n" not in rest


def _entries(item: Json) -> list[Entry] | None:
    if not HEAD.items() <= item.items():
        return None
    is_chat = word(item, "api") in DIALECTS
    call = Entry(is_chat, trace=word(item, "conversation"), started=seconds(item.get("at")))
    name = word(item, "id") or word(table(item.get("response")), "id")
    return [call, Entry(key=name)] if name else [call]


def _record(item: Json, related: Related) -> CallRecord:
    record = CallRecord(_with_history(item, related), item.get("response"), url=word(item, "url"))
    record.dialect, record.verbatim = DIALECTS[word(item, "api")], True
    names = item.get("embeddings")
    for name in names if isinstance(names, list) else ():
        record.embeddings += [
            (table(x.get("request")), table(x.get("response"))) for x in related(str(name))
        ]
    if error := word(item, "error"):
        record.guesses.append(f"The call failed, so it has no reply: {error}")
    return record


def _with_history(item: Json, related: Related) -> Json:
    """Its request, with the earlier calls written out that it names by their response's id."""
    body = dict(table(item.get("request")))
    while name := word(table(item.get("request")), _GOES_ON_FROM):
        earlier = [x for x in related(name) if seconds(x.get("at")) < seconds(item.get("at"))]
        if not earlier:
            return body | {_GOES_ON_FROM: name}
        item = earlier[-1]
        answered = tables(table(item.get("response")).get("output"))
        body["input"] = [*_items(table(item.get("request"))), *answered, *_items(body)]
        body.pop(_GOES_ON_FROM, None)
    return body


def _items(request: Json) -> list[Json]:
    given = request.get("input")
    return [{"role": "user", "content": given}] if isinstance(given, str) else tables(given)


FORMAT = Format(_entries, _record, advice="The program has made no chat call.")
