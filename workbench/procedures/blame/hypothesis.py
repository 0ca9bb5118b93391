"""Keeps a confirmed answer: as a scenario, and as a hypothesis whose finding is the fresh runs."""

from dataclasses import asdict, replace

from workbench.common.places import name_within
from workbench.notebook import file as notebook
from workbench.notebook.file import add_hypothesis
from workbench.procedures.blame.pieces import Draft, Pieces
from workbench.procedures.blame.result import BlameResult
from workbench.procedures.blame.scenario_file import written_scenario
from workbench.procedures.finding import finding_of
from workbench.scenario.fingerprint import Digests
from workbench.scenario.model import Scenario
from workbench.store import batches
from workbench.store.database import Store


def keep_answer(store: Store, result: BlameResult, pieces: Pieces, *, as_hypothesis: bool) -> None:
    batch, found = result.batch, result.answer
    if batch.exploratory and as_hypothesis:
        raise pieces.scenario.error("its graders changed during the search, so that is no finding.")
    draft = pieces.draft(found)
    with written_scenario(pieces, draft, f"blame {batch.name} {found.case}") as made:
        if as_hypothesis:
            _add(store, result, draft, made)
    if found.smallest:
        smallest = replace(found.smallest, file=name_within(store.root, made.file))
        batches.update(store, batch.id, details=asdict(replace(found, smallest=smallest)))


def _add(store: Store, result: BlameResult, draft: Draft, made: Scenario) -> None:
    """Adds the hypothesis. Its finding replaces the batch's own, so the cost counts once."""
    found = result.answer
    tested = set(found.trials[0].with_) - set(found.trials[0].without)
    claim = result.wording.claim([each for each in found.culprits if each.number in tested])
    hypothesis = add_hypothesis(claim[0].upper() + claim[1:], made)
    digests = Digests(made)
    settled = {
        "hypothesis": hypothesis.id,
        "status": "supported",
        "summary": f"Supported: on fresh runs, {draft.evidence}, more than chance explains.",
        "fingerprint": digests.fingerprint(),
        "files": digests.files(),
        "cases": draft.findings,
    }
    notebook.append(store.root, finding_of(result).model_copy(update=settled))
    batches.update(store, result.batch.id, hypothesis=hypothesis.id, claim=hypothesis.claim)
