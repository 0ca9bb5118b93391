"""Lists the versions of a scenario's arm that were run, from the notebook and the store."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise, zip_longest
from pathlib import Path

from workbench.common.text import series
from workbench.engine.accounts import Trace, names_of, trace_of
from workbench.evidence.design import BASELINE, PROPOSED, ArmName
from workbench.evidence.figures import Count
from workbench.investigation.adoptions import FateName, fates_of
from workbench.investigation.history.describing import (
    PROMPT,
    SYSTEM,
    names_in,
    prompt_files_of,
)
from workbench.investigation.history.diffs import (
    HEADINGS,
    Edits,
    FileVersions,
    lines_of,
    settings_difference,
    stored_difference,
)
from workbench.investigation.history.recording import (
    finding_with_versions,
    first_recorded,
    ran_the_baseline,
    scored,
)
from workbench.investigation.scenarios import Scenarios
from workbench.notebook import file as notebook
from workbench.notebook.entries import Adoption, Finding, Notebook, VersionFinding
from workbench.procedures.arm_table import ArmLine, StoredArm
from workbench.procedures.cases import CaseResult, added_up
from workbench.procedures.finding import conclusion_of
from workbench.procedures.presenting.arms import rate_ends
from workbench.procedures.table import read_result, runs_as_written
from workbench.scenario.difference import Line, toned
from workbench.scenario.fingerprint import Digests, fingerprint_of_arm
from workbench.scenario.model import Scenario
from workbench.store import batches, versions
from workbench.store.batches import Batch
from workbench.store.database import Store

ROWS, GRADERS = "rows", "graders"
# The keys that name a prompt or hold its digest.
_TEXTS = (SYSTEM, PROMPT, "template")
_WITHHELD = {
    "rows": "The notebook has no diff, because the prompt holds text from the rows.",
    "ignored": "The notebook has no diff, because it is of a file that git leaves out.",
}
_NO_DIFF = "Neither the notebook nor git has the earlier text, so there is no diff."


@dataclass(frozen=True)
class Version:
    """One batch's runs of one version of the arm."""

    finding: Finding
    arm: ArmName
    at: datetime
    batch: Batch | None  # If it is stored here.
    adoption: Adoption | None = None  # The one that made this version the baseline.
    changed: list[str] = field(default_factory=list)  # Files, keys, "rows" and "graders".
    comparable: bool = True  # Whether its rows and graders are known to be those of `set_against`.
    set_against: str | None = None  # The version before, passing over those with only a verdict.
    same_as: str | None = None  # The latest earlier batch that ran this very version.
    repeats: bool = False  # That batch is the one before.
    difference: list[Line] = field(default_factory=list)
    # The version that it was made from, if that was in a clone that lacked the one before.
    branched_from: str | None = None
    stale: bool = False  # It is the last, and the files have changed since.
    dropped: bool = False  # The baseline no longer has the change of its adoption.
    # For a fix whose finding has no digest of it: that of a later batch which ran the same.
    digest_when_measured: str = ""

    @property
    def name(self) -> str:
        """Such as B3, or B3:proposed for the fix or B3:big for the cell that was adopted."""
        return self.finding.batch if self.arm == BASELINE else f"{self.finding.batch}:{self.arm}"

    @property
    def written(self) -> VersionFinding | None:
        """What its finding says of it, unless that is an earlier release's or blame's."""
        return self.finding.versions.get(self.arm)

    @property
    def settings(self) -> dict[str, str]:
        """Its keys in words. A fix that was adopted into the baseline's files has their names."""
        own = self.written.settings if self.written else {}
        old = self.finding.versions.get(BASELINE)
        if not (old and self.adoption and set(old.prompt_files) & set(self.adoption.wrote)):
            return own
        return own | {key: old.settings[key] for key in (SYSTEM, "template") if key in old.settings}

    @property
    def digest(self) -> str:
        if self.written:
            return self.written.digest
        return self.digest_when_measured or f"{self.arm} {self.finding.fingerprint.runs}"

    @property
    def files(self) -> dict[str, str]:
        """A digest of each file. A fix with no other record has those that its adoption left."""
        if self.adoption and self.arm == PROPOSED and not self.written:
            return self.adoption.files
        return self.finding.files

    @property
    def runs(self) -> StoredArm | None:
        if not self.batch:
            return None
        return StoredArm(self.batch.id, BASELINE if self.finding.arm else self.arm)

    @property
    def cases(self) -> list[CaseResult]:
        return conclusion_of(self.finding).as_written

    @property
    def passed(self) -> Count:
        if self.written:
            return self.written.passed[0], self.written.passed[1]
        arm = BASELINE if self.finding.arm else self.arm
        return added_up(x.arms[arm].count for x in scored(self.cases) if arm in x.arms)

    @property
    def ungraded(self) -> int:
        return self.written.ungraded if self.written else 0

    @property
    def score(self) -> Count:
        """Its passes, with ungraded runs as failures so that they cannot flatter it."""
        return self.passed[0], self.passed[1] + self.ungraded

    @property
    def cut_short(self) -> str | None:
        """Why its counts are not a score, if they are not."""
        if self.batch and self.batch.alive:
            return "running"
        if self.finding.stop not in ("finished", "decided"):
            return "stopped"
        if self.finding.is_void:
            return "void"
        has_verdicts = any(case.verdict for case in (*self.finding.cases, *self.finding.totals))
        if self.written.in_full if self.written else not has_verdicts:
            return None
        return "early stop" if has_verdicts else "some rows"

    @property
    def has_only_a_verdict(self) -> bool:
        """Whether it is an arm of a test that gave no score, and so none to compare."""
        return bool((self.finding.status or self.finding.has_two_arms) and self.cut_short)

    @property
    def is_a_confirmed_fix(self) -> bool:
        """Whether it is the proposed arm of a test that supported it."""
        is_supported = self.finding.status == "supported" and not self.finding.is_void
        has_won = any(x.verdict == "better" for x in (*self.finding.cases, *self.finding.totals))
        return self.arm != BASELINE and is_supported and has_won

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.cut_short or not self.passed[1]:
            return None
        if self.written:
            return rate_ends(self.passed, self.written.independent)
        rows = (case.design.rows or case.tested.count[1] for case in scored(self.cases))
        return rate_ends(self.passed, sum(rows))

    @property
    def cost_per_run(self) -> Decimal | None:
        if self.written:
            cost = self.written.cost_per_run_usd
            return None if cost is None else Decimal(str(cost))
        runs = self.finding.runs
        return self.finding.cost_usd / runs if runs and not self.finding.has_two_arms else None

    @property
    def line(self) -> ArmLine:
        """Its settings and figures, for a table of arms."""
        return ArmLine(
            self.name,
            self.settings,
            *self.passed,
            interval=self.interval,
            cost_per_run=self.cost_per_run,
            seconds_per_run=self.written.seconds_per_run if self.written else None,
        ).failing(self.ungraded)


class PastBatches:
    """An investigation's findings and batches, read once for the histories of many files."""

    def __init__(self, store: Store, root: Path) -> None:
        self._root = root
        self.book: Notebook = notebook.read(root)
        self.batches = {x.uid: x for x in batches.select(store)}
        self.of_files = [x for x in self.batches.values() if runs_as_written(x.command)]
        self.first_at = first_recorded(self.book)
        self.fates = fates_of(self.book, Scenarios(root))
        self._traces: dict[str, list[Trace]] = defaultdict(list)  # By account.
        self._accounts: dict[str | None, set[str]] = defaultdict(set)  # By file.
        findings = (Trace.of_finding(finding, self.book) for finding in self.book.findings)
        for trace in (*findings, *map(Trace.of_batch, self.of_files)):
            self._traces[trace.account].append(trace)
            self._accounts[trace.file].add(trace.account)
        self._unplaced = [x for x in self._accounts if not (x and (root / x).exists())]

    def names_of(self, scenario: Scenario) -> set[str]:
        """Its id and its earlier ones. No batch of another file that is still there can be its."""
        digests = Digests(scenario)
        today = trace_of(scenario, digests.files(), digests.fingerprint())
        near = {today.account}.union(*(self._accounts[x] for x in (today.file, *self._unplaced)))
        return names_of(today, [x for name in near for x in self._traces[name]], self._root)


def read_history(
    store: Store, scenario: Scenario, past: PastBatches | None = None
) -> list[Version]:
    """The measured versions of the file's arm, oldest first.

    A fix or a grid's cell is among them once it is adopted.
    """
    reader = _HistoryReader(store, scenario, past or PastBatches(store, scenario.root))
    baselines = list(reader.baselines())
    found = sorted([*baselines, *reader.adopted(baselines)], key=lambda version: version.at)
    listed: list[Version] = []
    parents = _made_in_parallel(found)
    for version in _without_needless(reader.with_adopted_cells(found)):
        made_from = parents.get(version.finding.uid) if version.arm == BASELINE else None
        if made_from and any(x.adoption and x.digest == version.digest for x in listed):
            made_from = version.digest  # Its record names the last measurement, not the adoption.
        sources = [at for at, x in enumerate(listed) if reader.was_tested_on(version, x)]
        sources = sources or [at for at, x in enumerate(listed) if x.digest == made_from]
        at = max(sources, default=None)
        if at is not None and listed[-1].digest not in (listed[at].digest, version.digest):
            version = reader.after(listed[: at + 1], version)
            listed.append(replace(version, branched_from=listed[at].name, comparable=False))
        else:
            listed.append(reader.after(listed, version) if listed else version)
    if listed and reader.is_stale(listed[-1]):
        listed[-1] = replace(listed[-1], stale=True)
    return [replace(each, dropped=reader.fate_of(each) == "dropped") for each in listed]


def _made_in_parallel(found: list[Version]) -> dict[str, str]:
    """By uid, the digest that a baseline was made from, where another has come between them."""
    parents: dict[str, str] = {}
    for before, after in pairwise(x for x in found if x.arm == BASELINE):
        made_from = after.written.diff_from if after.written else ""
        if made_from == before.digest == after.digest:  # The first of the two may not be listed.
            made_from = parents.get(before.finding.uid, "")
        if made_from not in ("", before.digest):
            parents[after.finding.uid] = made_from
    return parents


def _without_needless(found: list[Version]) -> list[Version]:
    """Leaves out a test's baseline and an adoption, where a neighbour has the same version."""
    kept: list[Version] = []
    for version, following in zip_longest(found, found[1:]):
        before = kept[-1] if kept and kept[-1].digest == version.digest else None
        if before and before.adoption and before.arm != BASELINE and not version.cut_short:
            kept[-1] = replace(version, adoption=before.adoption)
            continue
        is_measured_next = following and following.digest == version.digest
        is_measured_next = is_measured_next and not following.cut_short
        if version.adoption or not (version.has_only_a_verdict and (before or is_measured_next)):
            kept.append(version)
    return kept


class _HistoryReader:
    def __init__(self, store: Store, scenario: Scenario, past: PastBatches) -> None:
        self._store, self._scenario = store, scenario
        self._book, self._batches, self._first_at = past.book, past.batches, past.first_at
        self._fates, self._of_files = past.fates, past.of_files
        self._texts = FileVersions(scenario.root)
        self._names = past.names_of(scenario)
        arm = next(iter(scenario.arms.values()))
        self._prompt_files = names_in(scenario, prompt_files_of(arm, scenario))
        self._row_files = names_in(scenario, {x.row.file for x in scenario.cases if x.row})

    def baselines(self) -> Iterator[Version]:
        findings = {x.uid: x for x in self._book.findings if x.scenario in self._names}
        for batch in (x for x in self._of_files if x.scenario in self._names):
            is_new = batch.uid not in findings or batch.alive or not batch.recorded
            if is_new and batch.spend.runs:
                result = read_result(self._store, batch.id)
                findings[batch.uid] = finding_with_versions(self._store, result)
        for uid, finding in findings.items():
            if ran_the_baseline(finding):
                yield Version(finding, BASELINE, self._began(uid), self._batches.get(uid))

    def _began(self, uid: str) -> datetime:
        return self._first_at.get(uid) or datetime.fromtimestamp(self._batches[uid].created, UTC)

    def adopted(self, baselines: list[Version]) -> Iterator[Version]:
        """Each fix or cell that became this arm, with its full measurement if it has one."""
        layers = (path for path in self._scenario.sources if path.suffix == ".toml")
        own = {*self._prompt_files, *names_in(self._scenario, layers)}
        measured = {x.finding.fingerprint.runs: x.digest for x in baselines}
        for adoption in (each.adoption for each in self._fates):
            tested = self._book.finding_of[adoption.finding]
            if not (tested.scenario in self._names or own.intersection(adoption.wrote)):
                continue
            if (cell := adoption.cell) and cell in tested.versions:
                yield Version(tested, cell, adoption.at, self._batches.get(tested.uid), adoption)
            elif adoption.hypothesis:
                runs = [
                    Version(each, PROPOSED, adoption.at, self._batches.get(each.uid), adoption)
                    for each in (tested, *self._book.findings)
                    if each is tested or PROPOSED in each.versions
                ]
                digest = measured.get(adoption.fingerprint.runs, "")
                runs[0] = replace(runs[0], digest_when_measured=digest)
                full = [x for x in runs if x.digest == runs[0].digest and not x.cut_short]
                yield full[-1] if full else runs[0]

    def with_adopted_cells(self, found: list[Version]) -> list[Version]:
        """Notes an adoption on the first measurement of its cell, which an old grid lacks."""
        found = list(found)
        listed = [x.adoption for x in found]
        for adoption in (x for x in self._book.adoption if x.cell and x not in listed):
            for at, version in enumerate(found):
                if (
                    version.at >= adoption.at
                    and version.finding.fingerprint == adoption.fingerprint
                ):
                    found[at] = replace(version, adoption=version.adoption or adoption)
                    break
        return found

    def fate_of(self, version: Version) -> FateName | None:
        """What has become of its adoption, unless the same was adopted again."""
        return next((x.name for x in self._fates if x.adoption is version.adoption), None)

    def was_tested_on(self, version: Version, earlier: Version) -> bool:
        """Whether it is an adopted fix, and the earlier version was the baseline of its test."""
        if not (baseline := self._tested_baseline(version)):
            return False
        if baseline.digest == earlier.digest:
            return True
        # A fix that won on a copy may get another digest in the real files, so those tell.
        if earlier.arm == BASELINE or not (left := earlier.adoption):
            return False
        shared = (baseline.files.keys() & left.files.keys()) - set(self._row_files)
        is_covered = bool(left.wrote) and shared >= set(left.wrote)
        return is_covered and all(baseline.files[name] == left.files[name] for name in shared)

    def _tested_baseline(self, version: Version) -> Version | None:
        """What an adopted fix was tested against, if its finding records that."""
        if not (version.adoption and version.adoption.hypothesis):
            return None
        tested = self._book.finding_of[version.adoption.finding]
        return Version(tested, BASELINE, tested.at, None) if BASELINE in tested.versions else None

    def is_stale(self, version: Version) -> bool:
        """Whether the files have changed since it ran.

        A test's fingerprint covers its proposed arm too, so its baseline is never called stale.
        """
        if version.arm != BASELINE:
            return self.fate_of(version) not in ("as_adopted", "dropped")
        if len(version.finding.versions) != 1:
            return False
        today = fingerprint_of_arm(self._scenario, BASELINE), Digests(self._scenario).fingerprint()
        return version.finding.fingerprint not in today

    def after(self, earlier: list[Version], version: Version) -> Version:
        """The version, with how it differs from the last of the earlier ones."""
        before = earlier[-1]
        same = next((x for x in reversed(earlier) if x.digest == version.digest), None)
        lead: list[Line] = []
        if version.written and before.adoption and not before.written and same is not before:
            # Nothing says what that fix ran with, so only an earlier record shows every change.
            at = max((at for at, x in enumerate(earlier) if x.written), default=None)
            if at is not None:
                earlier, before = earlier[: at + 1], earlier[at]
                lead = [(f"Since {before.name}:", "heading")]
        if not (before.written and version.written):
            changed = [x for x in self._changed_by_files(before, version)[0] if x != ROWS]
            changed = [] if same is before and before.adoption else changed
        elif same is before:  # A digest does not cover all settings, such as the price.
            changed = [key for key in _changed_keys(before, version) if key not in _TEXTS]
        else:
            changed = self._changed_in_arm(before, version)
        differs = same is not before or bool(changed and before.written and version.written)
        scored = next((x for x in reversed(earlier) if not x.has_only_a_verdict), None)
        basis, comparable = self._changed_basis(scored, version)
        return replace(
            version,
            changed=changed + basis,
            comparable=comparable,
            set_against=scored.name if scored else None,
            same_as=same.name if same else None,
            repeats=same is before and not lead,
            difference=lead + self._difference(earlier, version) if differs else [],
        )

    def _changed_basis(self, before: Version | None, after: Version) -> tuple[list[str], bool]:
        """Which of the rows and the graders changed, and whether the scores can be compared."""
        if not before or after.has_only_a_verdict:
            return [], True
        if (old := before.written) and (new := after.written):
            basis = [ROWS] * (old.rows != new.rows) + [GRADERS] * (old.graders != new.graders)
            return basis, not basis
        if before.adoption and before.digest == after.digest:
            return [], True
        changed, comparable = self._changed_by_files(before, after)
        return [ROWS] * (ROWS in changed), comparable

    def _changed_in_arm(self, before: Version, after: Version) -> list[str]:
        keys, files = _changed_keys(before, after), _changed_files(before, after)
        then, now = self._prompts_of(before), self._prompts_of(after)
        edited = [name for name in now if name in files or name not in then]
        if not _has_other_prompts(before, after):
            edited, keys = [], [key for key in keys if key not in _TEXTS]
        elif edited:
            keys = [key for key in keys if key not in _TEXTS]
        code = [x for x in files if x not in self._row_files and not x.endswith(".toml")]
        return edited + keys or code or ["its program"]

    def _changed_by_files(self, before: Version, after: Version) -> tuple[list[str], bool]:
        """What changed, and whether the scores can be compared, for an earlier release's finding.

        That noted only files. If any file but a prompt changed, the graders may have too.
        """
        files, old, new = _changed_files(before, after), before.finding, after.finding
        if before.adoption or after.adoption:  # A fix's own scenario file is no edit.
            files = [x for x in files if x in before.files or x in self._prompt_files]
        changed = [ROWS if name in self._row_files else name for name in files]
        same_cases = {x.name for x in before.cases} == {x.name for x in after.cases}
        only_prompts = bool(files) and set(files) <= set(self._prompt_files)
        comparable = same_cases and (old.fingerprint == new.fingerprint or only_prompts)
        return list(dict.fromkeys(changed)), comparable and old.exploratory == new.exploratory

    def _prompts_of(self, version: Version) -> list[str]:
        if version.written:
            return version.written.prompt_files
        return [name for name in self._prompt_files if name in version.finding.files]

    def _difference(self, earlier: list[Version], after: Version) -> list[Line]:
        """The diff from the version before: from the store, else git, else the notebook."""
        before = earlier[-1]
        old, new = (x.runs and versions.get(self._store, *x.runs) for x in (before, after))
        if old and new:
            then, now = _as_named(before, after)
            old = replace(old, settings=old.settings | then)
            return stored_difference(self._store, old, replace(new, settings=new.settings | now))
        return _settings_changed(before, after) + self._prompts_changed(before, after)

    def _prompts_changed(self, before: Version, after: Version) -> list[Line]:
        is_recorded = before.written and after.written
        if is_recorded and not _has_other_prompts(before, after):
            return []
        if edits := self._since_adoption(before, after):
            return lines_of(edits)
        if PROPOSED not in (before.arm, after.arm):  # A fix's text may be in no file.
            then, now = (
                {name: x.finding.files.get(name, "") for name in self._prompts_of(x)}
                for x in (before, after)
            )
            if edits := self._texts.edits(then | now, then, now):
                return _with_inline(before, after, lines_of(edits))
            if edits is not None and not (is_recorded or (after.written and after.written.diff)):
                return []
        if after.adoption and after.adoption.hypothesis:
            is_known = before.written and self._tested_baseline(after)
            if not is_known or self.was_tested_on(after, before):
                return toned(after.adoption.difference)
        return self._in_notebook(before, after)

    def _since_adoption(self, before: Version, after: Version) -> Edits | None:
        """The edits to the prompt files that an adoption left, if no scenario file changed."""
        if not (before.adoption and before.arm != BASELINE and after.arm == BASELINE):
            return None
        then, now = before.adoption.files, after.files
        if any(then.get(name) != now[name] for name in now if name.endswith(".toml")):
            return None
        return self._texts.edits(self._prompts_of(after), then, now)

    def _in_notebook(self, before: Version, after: Version) -> list[Line]:
        # The first finding of a version has its diff, and that one may not be listed.
        own = (x.versions.get(BASELINE) for x in reversed(self._book.findings))
        noted = [x for x in own if x and x.digest == after.digest and (x.diff or x.diff_withheld)]
        # An earlier release's finding has no digest for a later diff to name.
        noted = [
            x for x in noted if x.diff_from == before.digest or not (x.diff_from or before.written)
        ]
        noted.sort(key=lambda x: x is not after.written)
        if not noted:
            return [(_NO_DIFF, "quiet")]
        if not noted[0].diff:
            return [(_WITHHELD.get(noted[0].diff_withheld, _NO_DIFF), "quiet")]
        return _with_inline(before, after, toned(noted[0].diff))


def _with_inline(before: Version, after: Version, lines: list[Line]) -> list[Line]:
    """Adds to a diff of prompt files that a message in a scenario file may have changed too."""
    if not (before.written and after.written) or (HEADINGS[PROMPT], "heading") in lines:
        return lines
    if before.written.digests.get(PROMPT) == after.written.digests.get(PROMPT):
        return lines
    return lines + _not_told([x for x in _changed_files(before, after) if x.endswith(".toml")])


def _not_told(changed: list[str]) -> list[Line]:
    said = f"{series(changed)} changed, but the notebook does not say how."
    return [(said, "heading")] if changed else []


def _changed_files(before: Version, after: Version) -> list[str]:
    old, new = before.files, after.files
    renamed = {x for x in new.keys() - old.keys() if new[x] in old.values()}
    return [name for name in new if old.get(name) != new[name] and name not in renamed]


def _changed_keys(before: Version, after: Version) -> list[str]:
    """The settings and prompts that differ, between two versions that have a record."""
    old, new = (x.settings | x.written.digests for x in (before, after) if x.written)
    return [key for key in new | old if old.get(key) != new.get(key)]


def _has_other_prompts(before: Version, after: Version) -> bool:
    old, new = (x.written.digests for x in (before, after) if x.written)
    return any(old.get(role) != new.get(role) for role in (SYSTEM, PROMPT))


def _as_named(before: Version, after: Version) -> tuple[dict[str, str], dict[str, str]]:
    """The settings of each. An adoption may have moved a prompt into the baseline's file."""
    old, new = before.settings, after.settings
    if before.arm != BASELINE:
        old = old | {key: new[key] for key in _TEXTS if key in new and key in old}
    return old, new


def _settings_changed(before: Version, after: Version) -> list[Line]:
    """What the notebook knows of the settings. One whose value it lacks is still named."""
    if not (before.written and after.written):
        shown = after.adoption.wrote if after.adoption else []
        files = (x for x in _changed_files(before, after) if x in before.files and x not in shown)
        unknown = [name for name in files if name.endswith(".toml")]
        lines: list[Line] = []
    else:
        hidden = before.written.digests.keys() | after.written.digests.keys()
        unknown = [x for x in _changed_keys(before, after) if x in hidden and x not in _TEXTS]
        lines = settings_difference(*_as_named(before, after))
    return lines + _not_told(unknown)
