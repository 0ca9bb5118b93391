"""An investigation with only some of its hypotheses and batches, for a report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from workbench.common.errors import InputError, suggest
from workbench.investigation.state import Investigation
from workbench.notebook.entries import Notebook


def limited_to(investigation: Investigation, names: Sequence[str]) -> Investigation:
    """The investigation with only the named hypotheses and batches, or all if none is named.

    Its accounts stay whole, since a cap covers all that was spent. A test's batch brings its
    hypothesis, whose status rests on every attempt.
    """
    if not names:
        return investigation
    book = investigation.notebook
    known = [(x.batch, x.uid) for x in book.findings]
    known += [(x.name, x.uid) for x in investigation.batches]
    ids, uids = set(), set()
    for name in names:
        if named := {uid for batch, uid in known if batch.upper() == name.upper()}:
            uids |= named
        elif name.upper().startswith("B") and name not in book.by_id:
            hint = suggest(name, dict(known), "batches")
            raise InputError(f"There is no batch `{name}` here. {hint}")
        else:
            ids.add(book.find(name).id)
    standings = []
    for standing in investigation.standings:
        own = {x.uid for x in standing.attempts} | {x.uid for x in standing.batches}
        if standing.hypothesis.id in ids or own & uids:
            standings.append(standing)
            ids.add(standing.hypothesis.id)
            uids |= own
    kept: dict[str, Any] = {key: getattr(book, key) for key in Notebook.model_fields} | {
        "finding": [each for each in book.finding if each.uid in uids],
        "note": [each for each in book.note if each.hypothesis in ids],
    }
    return replace(
        investigation,
        notebook=Notebook.model_construct(**kept),
        standings=standings,
        batches=[batch for batch in investigation.batches if batch.uid in uids],
        recorders=[],
    )
