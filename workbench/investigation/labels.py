"""Labels: a person's own good or bad on a reply, and how often each grader agrees."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from workbench.common.errors import InputError
from workbench.common.places import NOTEBOOK
from workbench.common.text import shown
from workbench.graders.examples import reply_key
from workbench.investigation.run_record import read_run
from workbench.notebook import file as notebook
from workbench.notebook.entries import Label, now
from workbench.procedures.calibrate import Calibrate, CalibrationDetails
from workbench.scenario.keys.metrics import METRICS
from workbench.store import batches, grades, search
from workbench.store.database import Store

Judgement = Literal["good", "bad"]
# The notebook is committed and read often, so it keeps no more than this of an input or a reply.
KEPT_CHARS = 20_000
COPIED = f"A label copies the run's input and reply into {NOTEBOOK}, which you may commit."


@dataclass(frozen=True)
class Agreement:
    """How one grader did on the labelled replies. Identical replies count once, as one run."""

    grader: str
    agreed: list[int] = field(default_factory=list)
    passed_bad: list[int] = field(default_factory=list)
    failed_good: list[int] = field(default_factory=list)
    # Not counted, since a judge that was tuned on its examples agrees with them anyway.
    examples: list[int] = field(default_factory=list)

    @property
    def disagreed(self) -> list[int]:
        return sorted(self.passed_bad + self.failed_good)

    @property
    def compared(self) -> int:
        return len(self.agreed) + len(self.disagreed)


@dataclass(frozen=True)
class Labelled:
    """The labels on a batch's runs."""

    of_run: Mapping[int, Label] = field(default_factory=dict)
    agreements: tuple[Agreement, ...] = ()

    @property
    def counts(self) -> Counter[str]:
        return count_labels(self.of_run.values())


def count_labels(labels: Iterable[Label]) -> Counter[str]:
    """How many different replies are good, and how many bad."""
    return Counter({each.digest: each.label for each in labels}.values())


def add_label(store: Store, run: int, judgement: Judgement, note: str | None = None) -> Label:
    """Labels a run's reply in the notebook. With no `note`, an earlier one is kept."""
    record = read_run(store, run)
    if not (digest := search.digest_of(store, run)):
        raise InputError(f"{record.name} has no whole reply. Label a run that has one.")
    if record.batch.in_notebook and not (store.root / NOTEBOOK).exists():
        raise InputError(
            f"{shown(store.root / NOTEBOOK)} is gone. Put it back first.",
            file=store.root / NOTEBOOK,
        )
    if note is None:
        note = record.label.note if record.label else ""
    asked, reply = record.run.request["turns"][-1]["content"], record.run.reply
    label = Label(
        run=record.name,
        label=judgement,
        note=note.strip(),
        scenario=record.batch.file,
        case=record.input_name,
        input=asked[:KEPT_CHARS],
        reply=reply[:KEPT_CHARS],
        shortened=max(len(asked), len(reply)) > KEPT_CHARS,
        digest=digest,
        at=now(),
    )
    return notebook.append(store.root, label)


def labels_of_runs(
    store: Store, batch: int | None, labels: Mapping[str, Label] | None = None
) -> dict[int, Label]:
    """Each labelled run's label. The notebook is read, unless its `labels` are given."""
    labels = notebook.read_labels(store.root) if labels is None else labels
    return {run: labels[each] for run, each in search.runs_with(store, batch, labels).items()}


def read_labelled(
    store: Store, batch: int | None, labels: Mapping[str, Label] | None = None
) -> Labelled:
    """The labels of a batch, or of all, and each grader's agreement with them."""
    of_run = labels_of_runs(store, batch, labels)
    agreements: dict[str, Agreement] = {}
    counted: set[tuple[str, str]] = set()
    examples = _calibrated_on(store) if of_run else {}
    for run, label in of_run.items():
        for grade in {grade.case: grade for grade in grades.of_run(store, run)}.values():
            for check in grade.checks:
                is_a_metric = grade.value is not None and check.grader in METRICS
                if check.outcome not in ("pass", "fail") or is_a_metric:
                    continue
                if (check.grader, label.digest) in counted:
                    continue
                counted.add((check.grader, label.digest))
                agreement = agreements.setdefault(check.grader, Agreement(check.grader))
                if reply_key(label.reply) in examples.get(check.grader, ()):
                    agreement.examples.append(run)
                elif (check.outcome == "pass") == (label.label == "good"):
                    agreement.agreed.append(run)
                elif check.outcome == "pass":
                    agreement.passed_bad.append(run)
                else:
                    agreement.failed_good.append(run)
    return Labelled(of_run, tuple(agreements.values()))


def _calibrated_on(store: Store) -> dict[str, set[str]]:
    """For each judge, the `reply_key` of every example that it has been calibrated on."""
    replies = defaultdict(set)
    for batch in batches.select(store, "command = ?", Calibrate.command):
        for card in batch.read("details", CalibrationDetails).cards:
            replies[card.judge].update(card.replies)
    return replies
