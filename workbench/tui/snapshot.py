"""What the panels show at one moment. It is made off the UI thread, ready to draw."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from workbench.common.next_steps import NextStep
from workbench.procedures.presenting.panel import Offers, Ranked

if TYPE_CHECKING:
    from workbench.evidence.design import ArmName, Metric
    from workbench.investigation.hypothesis_status import Standing
    from workbench.investigation.scenarios import Current
    from workbench.investigation.state import Investigation
    from workbench.pages.parts import Heading, Quoted
    from workbench.procedures.arm_table import ArmTable
    from workbench.store.batches import Batch

# A sentence, and the term (such as "eliminated" or "error") that gives it its colour.
Line = tuple[str, str]


@dataclass(frozen=True)
class HypothesisRow:
    id: str
    claim: str
    status: str  # Its status, or "running" or "queued".
    flag: str  # "stale", "broken", "adopted", "to_adopt" or nothing.
    details: tuple[Line, ...]
    status_in_words: str
    finding: str = ""  # The uid of the finding that its status comes from.
    lead: str = ""  # That finding in a few words.


@dataclass(frozen=True, eq=False)  # Comparing whole scenarios would hold up the keys.
class ScenarioRow:
    """A scenario that has no hypothesis."""

    file: str
    current: "Current"
    batch: "Batch | None"  # Its newest.
    changed: tuple[str, ...]  # The files that have changed since that batch measured it.
    about: tuple[Line, ...]  # Its baseline's model, and the start of its system prompt.


@dataclass(frozen=True)
class ArmRow:
    name: str
    marks: tuple[str, ...]  # The outcomes of its latest runs, with "running" for those in flight.
    runs: int
    count: tuple[int, int]
    interval: tuple[float, float] | None  # None after an early stop, where only counts are shown.
    remark: str  # Runs that gave no grade, and the rules that fired.


@dataclass(frozen=True)
class Gain:
    """How much more often the proposed arm passes a dataset's rows, from -1 to 1."""

    mean: float | None  # None unless its size is known.
    interval: tuple[float, float]
    margins: tuple[float, ...]  # The changes that the case must find or rule out.
    improved: int
    worsened: int


@dataclass(frozen=True)
class Dataset:
    """What a case of many rows adds: a `dataset`, or the total of a `cases_file`."""

    rows: int
    seen: int | None
    gain: Gain | None = None


@dataclass(frozen=True)
class Numbers:
    """What a case with a `metric` shows in place of passes."""

    metric: "Metric"
    values: "dict[ArmName, tuple[float, ...]]"
    means: dict[str, float]
    change: tuple[float, float] | None  # The interval of `Measured`.


@dataclass(frozen=True)
class CaseRow:
    name: str
    kind: str
    verdict: str
    sentence: str
    arms: tuple[ArmRow, ...]
    dataset: Dataset | None = None
    numbers: Numbers | None = None
    margin: str = ""  # The change that "no worse" must rule out, unless an axis shows it.
    change: tuple[float, float] | None = (
        None  # The interval of the gain in passes, if no axis has it.
    )
    checks: tuple[tuple[str, ...], ...] = ()  # The worst first: its name, and each arm's figure.


@dataclass(frozen=True)
class ReplyRow:
    run: int
    arm: str
    outcome: str
    cut: bool
    text: str
    refused: bool = False


@dataclass(frozen=True)
class Evidence:
    title: str = ""
    headline: tuple[Line, ...] = ()
    cases: tuple[CaseRow, ...] = ()
    remarks: tuple[Line, ...] = ()
    ranking: tuple[Ranked, ...] = ()  # In place of cases.
    table: "ArmTable | None" = None  # The same.
    usage: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Of each arm's average run.
    caveats: tuple[Line, ...] = ()  # What changes the headline's meaning. They stay in sight.
    warnings: tuple[Line, ...] = ()  # If room is short, only their number stays in sight.
    details: tuple[Line, ...] = ()  # The full finding and its statistics, which `i` shows.
    finding: str = ""  # Its uid.
    last_edit: bool = False  # It measured an edit, which its caveats set against the one before.
    rows_to_read: "tuple[Heading | Quoted, ...]" = ()  # As many are drawn as there is room for.


@dataclass(frozen=True)
class RaceTable:
    """Where the race stands that the batch on show is part of."""

    title: str
    headline: tuple[Line, ...]
    table: "ArmTable"
    selected: str  # The rival whose batch is on show.
    details: tuple[Line, ...]
    winner: str | None = None  # The hypothesis that is ready to be adopted.
    next_step: NextStep | None = None  # In place of adopting one.


@dataclass(frozen=True)
class BudgetRow:
    scenario: str
    amounts: str
    # Shares of the cap. None if there is no cap.
    used: float | None
    reserved: float
    instead: str = ""  # What stands in place of a bar, if there is none.


@dataclass(frozen=True)
class Ledger:
    cost: str = ""
    counts: str = ""
    budgets: tuple[BudgetRow, ...] = ()
    offer: str = ""  # How to give the investigation a cap, if it has none.


@dataclass(frozen=True)
class Pick:
    """What the user chose to look at. With nothing chosen, the panels follow the newest batch."""

    hypothesis: str | None = None
    batch: int | None = None
    scenario: str | None = None  # The file of one that has no hypothesis.


@dataclass(frozen=True)
class Snapshot:
    pick: Pick = Pick()
    investigation: "Investigation | None" = None
    standing: "Standing | None" = None
    batch: "Batch | None" = None
    # Why the notebook or the store cannot be read. What was read before stays on show.
    error: str = ""
    hypotheses: tuple[HypothesisRow, ...] = ()
    scenarios: tuple[ScenarioRow, ...] = ()
    scenario: ScenarioRow | None = None  # The one of those that is on show.
    difference: tuple[Line, ...] = ()  # Between the selected hypothesis's arms.
    is_reported: bool = False  # A report was written after the last entry of the notebook.
    can_find_trigger: bool = False  # Of the defect that it reproduced, by a search.
    evidence: Evidence = field(default_factory=Evidence)
    race: RaceTable | None = None
    rivals: "tuple[Batch, ...]" = ()  # The batches of that race.
    offers: Offers = field(default_factory=Offers)
    clock: str = ""
    replies: tuple[ReplyRow, ...] = ()
    ledger: Ledger = Ledger()

    @property
    def live(self) -> "list[Batch]":
        return [b for b in self.investigation.batches if b.alive] if self.investigation else []

    @property
    def together(self) -> "tuple[Batch, ...]":
        """What stops and resumes as one: the batch on show, or all those of its race."""
        return self.rivals or ((self.batch,) if self.batch else ())
