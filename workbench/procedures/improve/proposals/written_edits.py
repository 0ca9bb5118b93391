"""Reads a model's reply into candidates. Nothing in it can become anything but prompt text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from workbench.common.text import one_line, well_formed
from workbench.graders.json_text import NotJson, extract, parse
from workbench.procedures.improve.proposals.answers import values_wanted
from workbench.procedures.improve.proposals.brief import Brief
from workbench.procedures.improve.proposals.candidate import ArmChange, Candidate
from workbench.procedures.improve.proposals.prompts import EditablePrompt
from workbench.scenario.rows.given_away import plain_words, rows_pasted_in

_FENCED = re.compile(r"^(`{3,})[\w-]*[ \t]*\n(.*?)\n\1[ \t]*$", re.DOTALL | re.MULTILINE)
_MEANT_AS_EDITS = re.compile(r"""["'](edits|claim)["']\s*:""")
# Bare prose is taken for a new prompt only if it keeps this share of the old one's words.
# Otherwise an apology or a refusal would be run as a candidate.
_WORDS_KEPT = 0.5
_NAME_WORDS, _CLAIM_CHARS = 5, 200
_WHOLE_PROMPT = "The prompt as the model rewrote it makes more replies pass"
_ANY_EDIT = "An edit that the model wrote makes more replies pass"


class UnusableEdit(Exception):
    """The message says why, in a phrase that quotes nothing."""


@dataclass(frozen=True)
class WrittenEdit:
    claim: str
    new: str
    old: str | None = ""  # Empty to add `new`, and None to replace the whole prompt with it.
    prompt: int = 1


def candidates_in(
    reply: str, brief: Brief, prompts: Sequence[EditablePrompt]
) -> tuple[list[Candidate], list[str]]:
    """The candidates that the reply gives, and the reason for each edit that gives none."""
    try:
        entries = _entries_in(well_formed(reply), prompts[0].text)
    except UnusableEdit as why:
        return [], [str(why)]
    candidates, reasons = [], []
    for entry in entries:
        try:
            candidates.append(_candidate(_edit_in(entry), brief, prompts))
        except UnusableEdit as why:
            reasons.append(str(why))
    return candidates, reasons


def _entries_in(reply: str, prompt: str) -> list[Any]:
    try:
        found = parse(extract(reply))
    except NotJson:
        found = None
    entries = found.get("edits", [found]) if isinstance(found, dict) else found
    if isinstance(entries, list) and any(map(_is_meant_as_an_edit, entries)):
        return entries
    if entries == [] or _MEANT_AS_EDITS.search(reply):
        raise UnusableEdit("its reply has no edit that can be read")
    fenced = [each[2] for each in _FENCED.finditer(reply)]
    for text in [*sorted(fenced, key=len, reverse=True), reply]:
        had = _words(prompt)
        keeps_enough = len(had & _words(text)) >= _WORDS_KEPT * len(had)
        is_all_of_the_reply = reply.strip().startswith("```") and fenced == [text]
        if text.strip() and (is_all_of_the_reply or (had and keeps_enough)):
            return [{"claim": _WHOLE_PROMPT, "text": text.strip()}]
    raise UnusableEdit("its reply is neither edits in JSON nor a new prompt")


def _is_meant_as_an_edit(entry: object) -> bool:
    return isinstance(entry, dict) and bool(entry.keys() & {"claim", "new"})


def _edit_in(entry: object) -> WrittenEdit:
    """Takes only an edit's texts and the number of its prompt. Any other key is ignored."""
    keys = entry if isinstance(entry, dict) else {}
    claim, which = str(keys.get("claim") or _ANY_EDIT), keys.get("prompt") or 1
    number = int(found[0]) if (found := re.fullmatch(r"[0-9]{1,3}", str(which))) else 1
    if isinstance(keys.get("new"), str) and isinstance(old := keys.get("old") or "", str):
        return WrittenEdit(claim, keys["new"], old, number)
    if isinstance(whole := keys.get("text") or (not found and which), str):
        return WrittenEdit(claim, whole, None, number)
    raise UnusableEdit("an edit has no `new` text")


def _candidate(edit: WrittenEdit, brief: Brief, prompts: Sequence[EditablePrompt]) -> Candidate:
    if not 1 <= edit.prompt <= len(prompts):
        raise UnusableEdit("an edit is for a prompt that does not exist")
    prompt = prompts[edit.prompt - 1]
    old = prompt.text if edit.old is None else edit.old
    if edit.new.strip() == old.strip():
        raise UnusableEdit("an edit changes nothing")
    change = _changed(prompt, old, edit.new)
    if not brief.can_send(change):
        raise UnusableEdit("an edit breaks the prompt's {{names}}")
    # A case of one input is confirmed on that same input.
    wanted = [x for case in brief.cases if not case.in_dataset for x in values_wanted(brief, case)]
    if any(_holds(edit.new, each) and not _holds(old, each) for each in wanted):
        raise UnusableEdit("an edit gives away the answer to the input that it is tested on")
    rows = [case for case in brief.cases if case.row]
    pasted = rows_pasted_in([change.applied_to(brief.baseline)], rows) if rows else []
    if not all(rows[number].in_dataset for number in pasted):
        raise UnusableEdit("an edit quotes the input that it is tested on")
    claim = one_line(edit.claim, _CLAIM_CHARS).rstrip(".")
    inputs = (cell for case in rows if case.row for cell in case.row.input)
    if not re.search(r"\w", claim) or any(_holds(edit.claim, cell) for cell in inputs):
        claim = _ANY_EDIT  # A claim goes into the notebook, which holds no row's text.
    name = " ".join(re.findall(r"[\w'-]+", claim.lower())[:_NAME_WORDS])
    return Candidate(name, claim, change, tuple(rows[number].name for number in pasted))


def _changed(prompt: EditablePrompt, old: str, new: str) -> ArmChange:
    if not old:
        return prompt.adding(new)
    # Models often change the white space of what they quote.
    loosely = r"\s+".join(map(re.escape, old.split()))
    found = re.search(re.escape(old), prompt.text) or re.search(loosely, prompt.text)
    if not (found and found[0]):
        raise UnusableEdit("an edit's `old` text is not in the prompt")
    before, after = prompt.text[: found.start()], prompt.text[found.end() :]
    return prompt.changed_to(before + prompt.literal(new, in_place_of=found[0]) + after)


def _words(text: str) -> set[str]:
    return set(plain_words(text))


def _holds(text: str, part: str) -> bool:
    """Whether the part's words stand together in the text, whatever their case and punctuation."""
    whole, wanted = (" ".join(plain_words(each)) for each in (text, part))
    return bool(wanted) and f" {wanted} " in f" {whole} "
