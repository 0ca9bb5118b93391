"""Notes each arm's version as a batch starts, and adds it to the batch's finding."""

import re
from dataclasses import replace
from datetime import datetime

from workbench.common.fingerprints import digest
from workbench.engine.accounts import Trace, names_of, trace_of
from workbench.engine.file_watch import Scripts
from workbench.engine.setup import Setup
from workbench.evidence.design import BASELINE, ArmName
from workbench.investigation.history import sharing
from workbench.investigation.history.describing import bases_of, version_of
from workbench.investigation.history.diffs import Edits, FileVersions, lines_of, stored_edits
from workbench.notebook import file as notebook
from workbench.notebook.entries import Finding, Notebook, VersionFinding
from workbench.procedures.base import Procedure
from workbench.procedures.cases import CaseResult
from workbench.procedures.finding import finding_of, significant
from workbench.procedures.result import BatchResult
from workbench.procedures.table import cell_of, procedure_of, runs_as_written
from workbench.scenario.model import Scenario
from workbench.store import batches, input_rows, versions
from workbench.store.batch_runs import Tally
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.store.versions import ArmVersion

# The notebook gives these settings in words. Of others, such as a command, it has only a digest.
_PLAIN = re.compile(
    r"((gateway\.)?(runner|model|api|max_tokens|params\.\S*effort)|system|template) = \w[\w.:/, -]*"
    r"|(gateway\.)?params\.\S+ = (true|false|-?[\d.]{1,8})"
)
_SHORT_DIGEST = 6


def note_versions(store: Store, batch: Batch, procedure: Procedure, setup: Setup) -> None:
    """Stores what each arm is, as a batch or a stage of it starts."""
    if not (whole := procedure.described_by(setup)):
        return
    cases, design = bases_of(setup), batch.design
    for arm in (arm for arm in design.arms if arm in setup.scenario.arms):
        version = version_of(store, setup, whole, arm, cases)
        if batch.in_notebook and not batch.own_budget and design.true_arm(arm) == BASELINE:
            version = _with_diff(store, setup, whole, version)
        versions.keep(store, batch.id, arm, version)


def note_graders(store: Store, batch: Batch, setup: Setup) -> None:
    """Updates what a reopened batch is scored on. Its arms stay those that made its runs."""
    today, datasets = bases_of(setup), {x.group or x.name for x in batch.design.cases if x.rows}
    for arm in batch.design.arms:
        if version := versions.get(store, batch.id, arm):
            # A single input keeps its stored runs even if it has been edited since.
            cases = {
                name: replace(now, rows=then.rows)
                if (then := version.cases.get(name)) and name not in datasets
                else now
                for name, now in today.items()
            }
            versions.keep(store, batch.id, arm, replace(version, cases=cases))


def version_that_ran(store: Store, batch: Batch, arm: ArmName) -> ArmVersion | None:
    """An arm's version, whose digest also covers the files that its runs were seen to read."""
    version = versions.get(store, batch.id, arm)
    if version and (read := batch.read("scripts", Scripts).read.get(arm)):
        return replace(version, digest=digest([version.digest, sorted(read.values())]))
    return version


def finding_with_versions(store: Store, result: BatchResult) -> Finding:
    """The notebook's entry for a result, with all that its history needs in a clone."""
    batch, found = result.batch, {}
    for arm in batch.design.arms:
        if version := version_that_ran(store, batch, arm):
            own = result
            if batch.design.grid:  # Only a cell has cases.
                own = procedure_of(batch).result(cell_of(batch, arm), result.runs)
            found[batch.design.true_arm(arm)] = _as_written(own, arm, version)
    return finding_of(result).model_copy(update={"versions": found})


def first_recorded(book: Notebook) -> dict[str, datetime]:
    """By uid, when each batch got its first entry. A regrade adds one, and must not move it."""
    return {finding.uid: finding.at for finding in reversed(book.finding)}


def ran_the_baseline(finding: Finding) -> bool:
    is_of_arms = bool(finding.versions) or runs_as_written(finding.command)
    return is_of_arms and not (finding.grid or finding.arm) and bool(finding.cases)


def scored(cases: list[CaseResult]) -> list[CaseResult]:
    """The cases that a pass rate is of."""
    return [case for case in cases if not (case.design.only_gathers or case.design.metric)]


def _as_written(result: BatchResult, arm: ArmName, version: ArmVersion) -> VersionFinding:
    cases = result.as_written
    every = Tally.of_all(case.arms[arm] for case in cases)
    graded = Tally.of_all(case.arms[arm] for case in scored(cases))
    plain = {
        key: value
        for key, value in version.settings.items()
        if _PLAIN.fullmatch(f"{key} = {value}")
    }
    others = {key: digest(value) for key, value in version.settings.items() if key not in plain}
    cost, seconds = every.cost_per_run, every.mean_seconds
    return VersionFinding(
        digest=version.digest,
        rows=digest(sorted(case.rows for case in version.cases.values())),
        graders=digest(sorted({case.graders for case in version.cases.values()})),
        settings=plain,
        digests={key: x[:_SHORT_DIGEST] for key, x in (others | version.prompts).items()},
        prompt_files=version.prompt_files,
        passed=list(graded.count),
        independent=sum(_independent(case, arm) for case in scored(cases)),
        ungraded=graded.dropped,
        in_full=all(x.ran_in_full and _on_every_row(x) for x in cases),
        cost_per_run_usd=None if cost is None else significant(float(cost)),
        seconds_per_run=None if seconds is None else round(seconds, 3),
        diff=version.diff,
        diff_from=version.diff_from,
        diff_withheld=version.diff_withheld,
        may_change_unseen=version.may_change_unseen,
    )


def _independent(case: CaseResult, arm: ArmName) -> int:
    """How many of an arm's graded runs are independent. Repeats of a row count once."""
    graded = case.arms[arm].count[1]
    return min(graded, len(case.design.all_units)) if case.design.rows else graded


def _on_every_row(case: CaseResult) -> bool:
    return case.is_total or len(case.design.rows_run) == (case.design.rows or 1)


def _with_diff(store: Store, setup: Setup, scenario: Scenario, version: ArmVersion) -> ArmVersion:
    """Adds the change since the last version in the notebook, or why that must stay out of it."""
    digests, book = setup.specification.digests, notebook.read(store.root)
    traces = [Trace.of_finding(finding, book) for finding in book.findings]
    names = names_of(trace_of(scenario, digests.files(), digests.fingerprint()), traces, store.root)
    own = [x for x in book.findings if x.scenario in names and ran_the_baseline(x)]
    if not own:
        return version
    first_at = first_recorded(book)
    last = max(reversed(own), key=lambda finding: first_at[finding.uid])
    written = last.versions.get(BASELINE)
    version = replace(version, diff_from=written.digest if written else "")
    if written and written.digest == version.digest:
        return version
    rows = [case.row for case in scenario.cases if case.row]
    cells, inputs = [row.cells for row in rows], {cell for row in rows for cell in row.input}
    edits: Edits | None
    sources = version.sources
    stored = batches.select(store, "uid = ?", last.uid)
    if stored and (before := versions.get(store, stored[0].id, BASELINE)):
        edits, sources = stored_edits(store, before, version), [*sources, *before.sources]
        if before.cases != version.cases:
            earlier = input_rows.of_batch(store, stored[0].id)
            cells += [row.cells for row in earlier]
            inputs |= {row.text for row in earlier}
    else:
        files = dict.fromkeys([*(written.prompt_files if written else ()), *version.prompt_files])
        edits = FileVersions(store.root).edits(files, last.files, digests.files())
        sources = [*sources, *files]
    if not edits:
        return version
    if sharing.holds_a_row((text for pair in edits.values() for text in pair), cells, inputs):
        return replace(version, diff_withheld="rows")
    if not sharing.would_be_committed(store.root, sources):
        return replace(version, diff_withheld="ignored")
    hide = setup.resources.secrets.in_errors.hide
    diff = sharing.brief(lines_of({x: (hide(old), hide(new)) for x, (old, new) in edits.items()}))
    return replace(version, diff=diff)
