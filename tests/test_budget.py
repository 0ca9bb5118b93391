"""The cap holds."""

from decimal import Decimal

from tests.support.project import finish
from tests.support.server import PRICE, chat


def test_a_dollar_at_thirty_cents_a_run_buys_three_runs_with_eight_workers(project, server):
    server.answer = lambda _: chat("fine", tokens=300, delay=0.05)
    project.scenario(f"budget_usd = 1\nmax_tokens = 300\n{PRICE}")
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.json["stop"], ran.json["runs"]) == (3, "budget", 3)
    assert ran.json["cost_usd"] == float(server.billed) == 0.9
    assert "$0.10 of $1.00 is left" in ran.err
    assert "9 more runs, about $2.70" in ran.err


def test_two_processes_of_sixteen_workers_never_bill_above_one_cap(project, server):
    server.answer = lambda got: chat("fine", tokens=5 + got.number % 16, delay=0.1)
    project.scenario(f"budget_usd = 2\nmax_tokens = 20\nruns = 500\nconcurrency = 16\n{PRICE}")
    both = [project.start("measure", "s.toml", "--json") for _ in range(2)]
    assert [finish(each).json["stop"] for each in both] == ["budget", "budget"]
    assert Decimal("1.98") < server.billed <= 2
    assert project.json("ledger").json["cost_usd"] == float(server.billed)
