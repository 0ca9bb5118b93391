"""The tables of notebook.toml."""

import hashlib
import re
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError, suggest
from workbench.common.fingerprints import Fingerprint
from workbench.common.money import ZERO, Spend
from workbench.common.places import with_slashes
from workbench.common.text import one_line
from workbench.common.validation import Strict
from workbench.evidence.decisions import Verdict
from workbench.evidence.design import Kind, Metric, SpeaksFor, Status, Stop
from workbench.evidence.standings import Rank
from workbench.scenario.keys.fields import Dollars, Number, Text, Whole

FORMAT = 1


def now() -> datetime:
    moment = datetime.now(UTC)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def typed_text(text: str, what: str) -> str:
    """Trims what a person typed for an entry, and refuses it if it is empty."""
    if not text.strip():
        raise InputError(f"The {what} is empty. Write a few words.")
    return text.strip()


def _moment(value: object) -> object:
    """Takes a bare date, or a time with no zone, as a person may write them."""
    if isinstance(value, date) and not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day, 23, 59, 59)
    return value.astimezone(UTC) if isinstance(value, datetime) else value


def _fingerprint(value: object) -> Fingerprint:
    if not isinstance(value, str | Fingerprint):
        raise ValueError("should be text, in quotes")
    return Fingerprint.from_stored(str(value))


Moment = Annotated[datetime, BeforeValidator(_moment)]
StoredFingerprint = Annotated[Fingerprint, BeforeValidator(_fingerprint), PlainSerializer(str)]
# A path from the notebook's folder.
FileName = Annotated[Text, AfterValidator(with_slashes)]
# Pass, fail, no signal, error.
Outcomes = Annotated[list[Whole], Field(min_length=4, max_length=4)]
# Passes, and graded runs.
Passed = Annotated[list[Whole], Field(min_length=2, max_length=2)]


class Written(Strict):
    """What every entry has. JSON gives neither key."""

    # Its lasting mark. One that a person or an earlier release wrote has none.
    entry: Text | None = Field(default=None, exclude=True)
    place: int = Field(default=-1, exclude=True)  # Where it stands in the file, set on reading.


class OnHypothesis(Written):
    """An entry that may be about a hypothesis."""

    hypothesis: Text | None = None
    # That hypothesis's `identity`, which counts for more than its id.
    hypothesis_entry: Text | None = Field(default=None, exclude=True)


class Hypothesis(Written):
    id: Text
    claim: Text
    scenario: FileName
    # If `scenario` holds only copies of prompts, as blame's does: the one that has the real ones.
    copied_from: FileName | None = None
    # The id in the file, if another hypothesis has it too. It is set on reading.
    shared_id: Text | None = Field(default=None, exclude=True)

    @property
    def digest(self) -> str:
        words = repr((self.claim, self.scenario, self.copied_from))
        return hashlib.sha256(words.encode()).hexdigest()[:8]

    @property
    def identity(self) -> str:
        """What it is known by in every clone, whatever its id."""
        return self.entry or self.digest


class Note(OnHypothesis):
    text: Text
    run: Text | None = None  # A run pinned as evidence, such as "B3/R17".
    quote: str | None = None  # The start of its reply, for clones that have no store.
    at: Moment | None = None


class Label(Written):
    """A person's own good or bad on a run. A later entry with the same `digest` replaces it."""

    run: Text  # Such as "B3/R17", in the store where it was made.
    label: Literal["good", "bad"]
    note: str = ""
    scenario: Text  # A path from the notebook's folder.
    case: Text  # With the row's name, if it has rows.
    input: str = ""
    reply: str = ""
    shortened: bool = False  # The input or the reply was too long to keep whole.
    digest: Text  # Of the request and the reply, which finds the run in any store.
    at: Moment | None = None


class CaseFinding(Strict):
    name: Text
    kind: Kind
    group: Text | None = None  # The `cases_file` whose row it is.
    verdict: Verdict | None = None
    within_noise: bool | None = None  # A fixed rule gave a verdict that noise could explain.
    baseline: Outcomes
    proposed: Outcomes | None = None
    reused: Whole = 0  # Baseline runs that came from earlier batches.
    # A digest of its arms' requests and its graders, which tells a retest from a new question.
    question: str | None = None
    wealth: Annotated[Number, Field(gt=0)] | None = None  # What a retest adds to the next one.
    contest: str | None = None  # The same for all tries to beat one baseline on this input.
    sent: str | None = None  # In a contest: a digest of what its arms sent.
    try_number: Whole = 1
    held_back_use: Whole = 0  # Its number among the batches that ran the held-back rows.
    # If the counts are those of a confirmation: per arm, the screening's passes and graded runs.
    screening: dict[str, Passed] | None = None
    ran_in_full: bool = False  # Its number of runs was fixed in advance.
    margin: Number | None = None  # The change that it had to find or rule out.
    defect_under: Number | None = None  # If no defect was seen, the rate that is ruled out.
    min_pass: Number | None = None
    metric: Metric | None = None
    means: dict[str, Number] | None = None  # Of the metric, by arm.
    # By check and arm, the passes and graded runs. The worst check is first.
    checks: dict[str, dict[str, Passed]] | None = None
    # The rest is for a dataset or a total. A case with a metric also has a gain and its interval.
    rows: Whole | None = None
    rows_seen: Whole | None = None
    pasted: Whole = 0  # Rows that a prompt holds. Only a measured `cases_file` has run them.
    effective_rows: Whole | None = None  # What its rows are worth, if a few inputs fill the file.
    only_held_back: bool = False
    speaks_for: SpeaksFor | None = None
    improved: Whole | None = None
    worsened: Whole | None = None
    gain: Number | None = None
    gain_interval: Annotated[list[Number], Field(min_length=2, max_length=2)] | None = None
    # Per arm, the passes and graded runs that the verdict rests on.
    counted: dict[str, Passed] | None = None


class CellFinding(Strict):
    """One cell of a grid, on the rows that all its cells finished."""

    name: Text
    values: dict[str, Any] = {}  # By the grid's key.
    settings: dict[str, str] = {}  # The arm keys that it sets, in words.
    passes: Whole
    graded: Whole
    dropped: Whole = 0  # Runs that broke or gave no signal.
    interval: Annotated[list[Number], Field(min_length=2, max_length=2)] | None = None
    cost_per_run_usd: Number | None = None
    seconds_per_run: Number | None = None
    standing: Rank | None = None  # None while it runs.
    safe: bool = False  # A drop of `max_drop` from every other cell is ruled out.
    falls_in: Text | None = None  # A case in which it is clearly behind, whatever its total.
    cases: dict[str, Passed] = {}  # If there are several.
    broken: bool = False  # Its errors stopped it, and the other cells went on without it.

    @property
    def is_sound(self) -> bool:
        """Whether it ran beside the others, and most of its runs were graded."""
        return self.graded > self.dropped and not self.broken


class VersionFinding(Strict):
    """What one arm of a batch was, and how it did on all cases together."""

    # Digests: of the arm alone, of the rows alone, and of the graders alone.
    digest: Text
    rows: Text
    graders: Text
    settings: dict[str, str] = {}  # Those that can hold no secret, in words.
    digests: dict[str, str] = {}  # Of its other settings, and of its prompts.
    prompt_files: list[Text] = []
    passed: Passed
    independent: Whole  # The graded runs, with all those of one row counted as one.
    ungraded: Whole = 0
    in_full: bool = True  # It was to run every row, whatever they showed.
    cost_per_run_usd: Number | None = None
    seconds_per_run: Number | None = None
    # The lines of its prompts that changed since the version with the digest `diff_from`.
    diff: str = ""
    diff_from: str = ""
    diff_withheld: str = ""  # Why there are none: "rows" or "ignored".
    may_change_unseen: bool = False  # It has a program or a service that `digest` does not cover.


class Finding(OnHypothesis):
    """What one batch showed and cost. A later entry with the same `uid` replaces it."""

    status: Status | None = None
    summary: str
    batch: Text
    command: Text
    arm: Text | None = None  # The one that was measured, unless it was the baseline.
    scenario: Text
    stop: Stop
    why_stopped: str = ""
    exploratory: bool = False
    rules: Whole = 1  # Which release's rules gave its verdicts.
    broad_drop: str | None = None  # What the regression cases showed together, and none alone.
    doubts: list[Doubt] = []
    runs: Whole
    cost_usd: Dollars
    unconfirmed_usd: Dollars = ZERO
    notional_usd: Dollars = ZERO
    at: Moment
    uid: Text
    race: Text | None = None  # The same for the findings of one race.
    fingerprint: StoredFingerprint
    has_aliases: bool = False  # Rows that are named after their text go by aliases in it.
    cases: list[CaseFinding] = []
    totals: list[CaseFinding] = []  # The rows of each `cases_file`, added up.
    grid: list[CellFinding] = []  # Best first.
    choice: Text | None = None  # The cell to ship.
    versions: dict[str, VersionFinding] = {}  # By arm.
    files: dict[str, str] = {}

    @property
    def spend(self) -> Spend:
        return Spend(self.cost_usd, self.unconfirmed_usd, self.notional_usd, runs=self.runs)

    @property
    def has_two_arms(self) -> bool:
        return any(case.proposed for case in self.cases)

    @property
    def has_verdicts(self) -> bool:
        return any(case.verdict for case in self.cases)

    @property
    def is_void(self) -> bool:
        return any(doubt.voids for doubt in self.doubts)


class TopUp(Written):
    scenario: Text  # Or "notebook.toml", for the investigation's cap.
    usd: Dollars = ZERO
    runs: Whole = 0
    at: Moment | None = None


class SetAside(OnHypothesis):
    hypothesis: Text
    reason: Text
    at: Moment | None = None


class Merge(Written):
    """What a person decided about a pull request, with the gate's verdict before them."""

    repository: Text
    pull_request: Whole
    decision: Literal["merged", "rejected"]
    head: Text  # The commit that was tested.
    commit: Text | None = None  # The one that the merge made.
    passed: bool
    summary: str
    at: Moment | None = None


class Adoption(OnHypothesis):
    """A decision to make a hypothesis's proposed arm, or a grid's cell, the baseline."""

    cell: Text | None = None
    replaced: Text | None = None  # The cell of that grid which the baseline was until then.
    finding: Text  # The uid of the finding that supported it.
    wrote: list[Text] = []  # The baseline's files that were written.
    by_hand: list[Text] = []  # Edits that were left to a person.
    # Other fixes, by their `identity`: those whose whole change it has, and those that could not
    # be carried onto it, each with a digest of its proposed arm.
    included: list[Text] = []
    not_carried: dict[str, str] = {}
    difference: str = ""
    at: Moment
    # Of the winning arm alone, with the cases. It is adopted while the baseline has this one.
    fingerprint: StoredFingerprint
    # The adoptions that it was added to, by their finding, with each baseline's new fingerprint.
    on_top_of: dict[str, StoredFingerprint] = {}
    files: dict[str, str] = {}

    @property
    def subject(self) -> str:
        """What was adopted, as a sentence names it."""
        return self.hypothesis or f"`{self.cell}`"


class Notebook(Strict):
    format: Literal[1] = 1
    question: str = ""
    budget_usd: Dollars | None = None  # The cap on the whole investigation.
    hypothesis: list[Hypothesis] = []
    note: list[Note] = []
    label: list[Label] = []
    finding: list[Finding] = []
    topup: list[TopUp] = []
    set_aside: list[SetAside] = []
    merge: list[Merge] = []
    adoption: list[Adoption] = []

    @property
    def _on_hypotheses(self) -> list[Finding | Note | SetAside | Adoption]:
        return [*self.finding, *self.note, *self.set_aside, *self.adoption]

    @property
    def loose_notes(self) -> list[Note]:
        """The notes on the whole investigation, or on a hypothesis that is not here."""
        ids = {each.id for each in self.hypothesis}
        return [note for note in self.note if note.hypothesis not in ids]

    @cached_property
    def labels(self) -> dict[str, Label]:
        """The newest label of each reply, by its digest."""
        return {each.digest: each for each in self.label}

    @cached_property
    def by_id(self) -> dict[str, Hypothesis]:
        return {each.id: each for each in self.hypothesis}

    @cached_property
    def finding_of(self) -> dict[str, Finding]:
        """The newest entry of each batch, by its uid."""
        return {finding.uid: finding for finding in self.finding}

    @property
    def findings(self) -> list[Finding]:
        """The newest entry of each batch, in the order in which the batches were first recorded."""
        return list(self.finding_of.values())

    @cached_property
    def without_verdicts(self) -> dict[Fingerprint, list[Finding]]:
        """The findings that decide nothing, such as measurements, by their fingerprint."""
        found: dict[Fingerprint, list[Finding]] = {}
        for finding in self.findings:
            if not (finding.status or finding.has_verdicts):
                found.setdefault(finding.fingerprint, []).append(finding)
        return found

    @cached_property
    def attempts(self) -> dict[str, list[Finding]]:
        """Each hypothesis's findings. An exploratory regrade stands beside the one it came from."""
        attempts: dict[str, list[Finding]] = {}
        for finding in {(each.uid, each.exploratory): each for each in self.finding}.values():
            attempts.setdefault(finding.hypothesis or "", []).append(finding)
        return attempts

    @cached_property
    def adoption_of(self) -> dict[str, Adoption]:
        """Each hypothesis's newest adoption, if the finding that it rests on is still here."""
        kept = (each for each in self.adoption if each.finding in self.finding_of)
        return {each.hypothesis: each for each in kept if each.hypothesis}

    def baselines_with(self, adoption: Adoption) -> set[Fingerprint]:
        """The baselines that have its change: the winner, and each that a later adoption left."""
        later = (each.on_top_of.get(adoption.finding) for each in self.adoption)
        return {adoption.fingerprint, *filter(None, later)}

    def find(self, name: str) -> Hypothesis:
        for hypothesis in self.hypothesis:
            if hypothesis.id.upper() == name.upper():
                return hypothesis
        if shared := [
            x for x in self.hypothesis if (x.shared_id or "").upper() == name.upper() != ""
        ]:
            choices = "; ".join(f"{each.id} “{one_line(each.claim, 60)}”" for each in shared)
            raise InputError(f"Several hypotheses were added as {name}. Name one: {choices}.")
        hint = suggest(name, (each.id for each in self.hypothesis), "hypotheses")
        raise InputError(f"The notebook has no hypothesis `{name}`. {hint}")

    def next_id(self) -> str:
        """An unused id, and never a deleted hypothesis's, whose findings may still be here."""
        used = [each.hypothesis or "" for each in self._on_hypotheses]
        return f"H{_highest(used + [each.id for each in self.hypothesis]) + 1}"

    def last_batch(self) -> int:
        return _highest([finding.batch for finding in self.finding])


def _highest(names: list[str]) -> int:
    numbered = (re.fullmatch(r".(\d+)(-\w+)?", name) for name in names)
    return max((int(each[1]) for each in numbered if each), default=0)


Entry = Hypothesis | Note | Label | Finding | TopUp | SetAside | Merge | Adoption
TABLES: dict[type, str] = {
    Hypothesis: "hypothesis",
    Note: "note",
    Label: "label",
    Finding: "finding",
    TopUp: "topup",
    SetAside: "set_aside",
    Merge: "merge",
    Adoption: "adoption",
}
