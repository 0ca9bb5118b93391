"""Following a batch gives the same sums as reading it afresh."""

from contextlib import closing

from tests.support.datasets import DATASET, KINDS, row_in, tickets
from tests.support.server import refusal
from workbench.store import batch_runs, batches
from workbench.store.batch_runs import BatchRuns, Tally
from workbench.store.database import Store


def test_the_sums_of_older_runs_follow_a_retry_and_a_regrade(project, server, monkeypatch):
    monkeypatch.setattr(batch_runs, "_RECENT_RUNS", 2)
    tickets(project, 8)
    server.answer = lambda got: refusal(400) if got.number == 2 else KINDS[row_in(got.prompt) % 4]
    project.scenario("runs = 1\nconcurrency = 1", DATASET)
    project.run("measure", "s.toml")
    followed = BatchRuns(1)

    def sums():
        with closing(Store(project.root)) as store:
            followed.refresh(store)
            (case,) = batches.get(store, 1).design.cases
            afresh = BatchRuns.read(store, 1).runs.values()
        tally = followed.tally(case, "baseline")
        assert tally == Tally.of_runs((run, case.name) for run in afresh)
        return tally.count, followed.rows_graded(case, "baseline")

    assert sums() == ((7, 7), 7)
    project.run("resume", "B1")
    assert sums() == ((8, 8), 8)
    project.scenario("runs = 1\nconcurrency = 1", DATASET.replace("{{expected}}", "billing"))
    project.run("regrade", "s.toml")
    assert sums() == ((2, 8), 8)
