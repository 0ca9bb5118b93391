"""A live batch and its stored finding give one conclusion, and a void verdict is unclear in all."""

from contextlib import closing

import pytest

from tests.support.project import NO_BAD, fixed_by_proposed
from workbench.common.doubts import Doubt
from workbench.investigation.state import read_investigation
from workbench.procedures.finding import conclusion_of
from workbench.procedures.sampler import Sampler
from workbench.procedures.table import read_result
from workbench.store.database import Store

ROWS = """
[[case]]
name = "rows"
kind = "target"
KEY = "rows.csv"
prompt = "{{q}}"
graders = [{ not_contains = "bad" }]
"""


def run_test(project, server, cases, *flags):
    server.answer = fixed_by_proposed
    project.write("rows.csv", "q\n" + "".join(f"question {n}\n" for n in range(12)))
    project.scenario("", cases, fix=True)
    project.write("notebook.toml", "format = 1\n")
    project.run("add", "FIX helps", "--scenario", "s.toml")
    return project.json("test", "H1", *flags)


def shown(conclusion):
    cases = [
        (x.name, x.design.group, x.verdict, x.counts, x.margin, x.gain, x.is_total)
        for x in (*conclusion.cases, *conclusion.as_written)
    ]
    return cases, conclusion.status, conclusion.stop, conclusion.runs, list(conclusion.doubts)


@pytest.mark.parametrize(
    "cases", [NO_BAD, ROWS.replace("KEY", "dataset"), ROWS.replace("KEY", "cases_file")]
)
def test_a_finding_reads_back_as_the_conclusion_of_its_batch(project, server, cases):
    assert run_test(project, server, cases).json["status"] == "supported"
    with closing(Store(project.root, create=False)) as store:
        live = read_result(store, 1).conclusion
    assert shown(conclusion_of(read_investigation(project.root).notebook.finding[-1])) == shown(
        live
    )


def test_a_voided_verdict_is_unclear_everywhere(project, server, monkeypatch):
    result = Sampler.result

    def doubted(self, *, final):
        found = result(self, final=final)
        found.doubts += [Doubt("change_not_applied", "It never ran.", voids=True)] * final
        return found

    monkeypatch.setattr(Sampler, "result", doubted)
    ran = run_test(project, server, NO_BAD, "--receipts", "out")
    assert (ran.code, ran.json["status"], ran.verdicts) == (3, "inconclusive", ["unclear"])
    assert ran.json["summary"] == "Inconclusive: the test is void. It never ran."
    assert [doubt["voids"] for doubt in ran.json["doubts"]] == [True]
    assert project.json("notebook").json["hypotheses"][0]["status"] == "inconclusive"
    assert project.run("receipts", "fix.md", "--receipts", "out").code == 1
    assert "cannot be adopted" in project.run("adopt", "H1", "--yes").err
