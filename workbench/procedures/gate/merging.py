"""A person's decision on a pull request. It rests on the gate's verdict for its present head."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from workbench.common.errors import Exit, InputError, LateError
from workbench.common.text import count
from workbench.notebook import file as notebook
from workbench.notebook.entries import Merge, now
from workbench.procedures.gate.github import GitHub, Method, PullRequest
from workbench.procedures.gate.procedure import Gate
from workbench.procedures.gate.publishing import published
from workbench.procedures.private_text import PrivateText
from workbench.scenario.difference import Line
from workbench.store import batches
from workbench.store.batch_runs import BatchRuns
from workbench.store.database import Store


@dataclass(frozen=True)
class Judgement:
    """What one run of the gate said about one commit."""

    head: str
    passed: bool
    summary: str
    summary_to_commit: str  # As the notebook has it, with no row's text.


@dataclass(frozen=True)
class Review:
    root: Path
    github: GitHub
    pull: PullRequest
    verdicts: list[Judgement]

    @property
    def passed(self) -> bool:
        return all(each.passed for each in self.verdicts)

    @property
    def lines(self) -> list[Line]:
        pull = self.pull
        lines = [
            (f"{self.github.repository}#{pull.number}: {pull.title}", "heading"),
            (f"Tested at {pull.head[:7]}, which is its head.", "quiet"),
            *((each.summary, "held" if each.passed else "worse") for each in self.verdicts),
        ]
        return lines if self.passed else [*lines, ("The gate did not pass it.", "worse")]

    def approve(self, method: Method) -> Merge:
        commit = self.github.merge(self.pull, method)
        try:
            return self._record("merged", commit=commit)
        except InputError as failure:
            raise LateError(f"It is merged, but that is not in the notebook. {failure}") from None

    def reject(self) -> Merge:
        """Notes the decision. The pull request stays open."""
        return self._record("rejected")

    def _record(self, decision: Literal["merged", "rejected"], commit: str | None = None) -> Merge:
        entry = Merge(
            repository=self.github.repository,
            pull_request=self.pull.number,
            decision=decision,
            head=self.pull.head,
            commit=commit,
            passed=self.passed,
            summary=" ".join(each.summary_to_commit for each in self.verdicts),
            at=now(),
        )
        return notebook.append(self.root, entry)


def review(root: Path, repository: str | None, number: int, head: str | None = None) -> Review:
    """Gathers the verdicts on a pull request. `head` is the commit that the person has seen."""
    notebook.read(root)  # One that cannot take the entry is refused before the merge.
    github = GitHub(repository, root)
    pull = github.pull_request(number)
    if pull.state != "open":
        state = "a draft" if pull.state == "draft" else f"already {pull.state}"
        raise InputError(f"Pull request {number} is {state}, so there is nothing to decide.")
    verdicts = _stored(root, github.repository, number) + [
        Judgement(
            commit,
            code == Exit.DONE,
            f"The gate's comment: {said}",
            f"The gate's comment: it {'passed' if code == Exit.DONE else 'did not pass'}.",
        )
        for commit, code, said in published(github, number)
    ]
    again = f"Run `workbench gate FILE --pr {number}`"
    if not verdicts:
        raise InputError(f"The gate has no verdict on pull request {number}. {again} first.")
    current = [each for each in verdicts if each.head == pull.head]
    if not current or head not in (None, pull.head):
        raise InputError(
            f"The gate tested {(head or verdicts[-1].head)[:7]}, but the head of pull request "
            f"{number} is now {pull.head[:7]}. {again} again."
        )
    return Review(root, github, pull, current)


def _stored(root: Path, repository: str, number: int) -> list[Judgement]:
    """What this store's batches said. All count, so that gating until it passes hides nothing."""
    verdicts = []
    with closing(Store(root, create=False)) as store:
        for batch in batches.select(store, "command = ?", Gate.command):
            gate = batch.read("parameters", Gate)
            change = gate.change
            if (change.repository, change.pull_request) != (repository, number) or batch.alive:
                continue
            result = gate.result(batch, BatchRuns.read(store, batch.id))
            among = f", one of {count(change.files, 'file')}" if change.files > 1 else ""
            summary, unquoted = (
                " ".join([f"{batch.name}, {change.title}{among}: {x.headline()}", *change.notes])
                for x in (result, result.without_quotes)
            )
            passed, to_commit = result.exit == Exit.DONE, PrivateText(batch).text(unquoted)
            verdicts.append(Judgement(change.head or "", passed, summary, to_commit))
    return verdicts
