"""Makes one true notebook of entries that several clones wrote. The file is left as it is.

Two clones may each have an H2, or a B1. Both then go by a longer name, such as H2-3fa, which
comes from the entry alone. So it is the same in every clone, and never passes to another claim.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any, TypeVar

from workbench.notebook.entries import TABLES, Finding, Hypothesis, Notebook, OnHypothesis, Written

_Entry = TypeVar("_Entry", bound=Written)
_On = TypeVar("_On", bound=OnHypothesis)
_SHORTEST_MARK = 3


def settled(written: Notebook) -> Notebook:
    """The notebook with each entry once, names that differ, and all under their own hypothesis."""
    tables = {table: _once_each(getattr(written, table)) for table in TABLES.values()}
    claims = _Claims(tables["hypothesis"], tables["finding"])
    for kind, table in TABLES.items():
        if issubclass(kind, OnHypothesis):
            tables[table] = [claims.filed(each) for each in tables[table]]
    tables["hypothesis"] = claims.hypotheses
    tables["finding"] = _with_batches_told_apart(tables["finding"])
    return Notebook.model_construct(**{**_fields(written), **tables})


def _fields(notebook: Notebook) -> dict[str, Any]:
    return {name: getattr(notebook, name) for name in Notebook.model_fields}


def _once_each(entries: Sequence[_Entry]) -> list[_Entry]:
    """Drops the copies that git makes when an entry arrives by two routes."""
    seen: dict[str, list[_Entry]] = defaultdict(list)
    kept = []
    for entry in entries:
        if mark := entry.identity if isinstance(entry, Hypothesis) else entry.entry:
            # A person may have copied an entry, mark and all, to make another of it.
            if any(each.model_dump() == entry.model_dump() for each in seen[mark]):
                continue
            seen[mark].append(entry)
        kept.append(entry)
    return kept


def _longer_name(name: str, mark: str, marks: Iterable[str]) -> str:
    """The name, with as much of its mark as tells it from the other marks."""
    others, length = set(marks) - {mark}, _SHORTEST_MARK
    while length < len(mark) and any(each.startswith(mark[:length]) for each in others):
        length += 1
    return f"{name}-{mark[:length]}"


def _with_batches_told_apart(findings: list[Finding]) -> list[Finding]:
    uids: dict[str, set[str]] = defaultdict(set)
    for finding in findings:
        uids[finding.batch].add(finding.uid)
    return [
        each.model_copy(update={"batch": _longer_name(each.batch, each.uid, uids[each.batch])})
        if len(uids[each.batch]) > 1
        else each
        for each in findings
    ]


class _Claims:
    """The hypotheses under ids that differ, and which of them each entry is about."""

    def __init__(self, written: Sequence[Hypothesis], findings: Sequence[Finding]) -> None:
        sharing: dict[str, list[Hypothesis]] = defaultdict(list)
        for each in written:
            sharing[each.id.upper()].append(each)
        self.hypotheses = [_renamed(each, sharing[each.id.upper()]) for each in written]
        self._named: dict[str, list[Hypothesis]] = defaultdict(list)
        self._by_identity: dict[str, list[Hypothesis]] = defaultdict(list)
        self._unmarked_on: dict[PurePosixPath, list[Hypothesis]] = defaultdict(list)
        for each in self.hypotheses:
            for name in filter(None, (each.id, each.shared_id)):
                self._named[name.upper()].append(each)
            self._by_identity[each.identity].append(each)
            if not each.entry:
                self._unmarked_on[PurePosixPath(each.scenario)].append(each)
        self._first_finding = {(x.hypothesis or "").upper(): x.place for x in reversed(findings)}

    def filed(self, entry: _On) -> _On:
        """The entry, with today's id of its hypothesis."""
        if not (name := entry.hypothesis):
            return entry
        if found := self._subject_of(entry, self._named[name.upper()]):
            name = found.id
        elif entry.hypothesis_entry and self._named[name.upper()]:
            # Its own hypothesis was deleted, and another clone's has that id.
            name = _longer_name(name, entry.hypothesis_entry, ())
        return entry if name == entry.hypothesis else entry.model_copy(update={"hypothesis": name})

    def _subject_of(self, entry: OnHypothesis, named: list[Hypothesis]) -> Hypothesis | None:
        if entry.hypothesis_entry:
            if same := self._by_identity[entry.hypothesis_entry]:
                return next((each for each in same if each in named), same[0])
            # One with no mark is known by its words, which may have been edited since.
            named = [each for each in named if not each.entry]
        if isinstance(entry, Finding) and named:
            if len(named) == 1:
                return self._renamed_by_hand(entry, named[0]) or named[0]
            ran = [
                each
                for each in named
                if PurePosixPath(each.scenario) == PurePosixPath(entry.scenario)
            ]
            named = ran or [each for each in named if each.scenario in entry.files] or named
        # A clone's entries stay together, so its own hypothesis is the nearest above.
        above = [each for each in named if each.place < entry.place]
        return above[-1] if above else next(iter(named), None)

    def _renamed_by_hand(self, finding: Finding, named: Hypothesis) -> Hypothesis | None:
        """The hypothesis that an earlier release's finding tested, if it was given a new id.

        Those releases had a person rename one of two H2s, and its findings still say H2.
        """
        if finding.entry or finding.command == "blame":
            return None
        ran = PurePosixPath(finding.scenario)
        if PurePosixPath(named.scenario) == ran:
            return None
        renamed = [
            each
            for each in self._unmarked_on[ran]
            if each.place < finding.place and not each.place < named.place < finding.place
            if self._first_finding.get(each.id.upper(), finding.place) >= finding.place
        ]
        return renamed[0] if len(renamed) == 1 else None


def _renamed(hypothesis: Hypothesis, sharing: Sequence[Hypothesis]) -> Hypothesis:
    if len(sharing) == 1:
        return hypothesis
    marks = [each.identity for each in sharing]
    mark = hypothesis.identity
    if marks.count(mark) > 1:  # A person copied it, mark and all.
        marks = [each.digest for each in sharing]
        mark = hypothesis.digest
    name = _longer_name(hypothesis.id, mark, marks)
    return hypothesis.model_copy(update={"id": name, "shared_id": hypothesis.id})
