"""The cap holds."""

import re
import shutil
from decimal import Decimal

import pytest

from tests.support.agents import agent
from tests.support.project import NO_BAD, finish
from tests.support.provider import says
from tests.support.server import PRICE, Raw, chat, refusal
from workbench.common.errors import SetupError
from workbench.runners.prices import pricing_for
from workbench.scenario.settings import HttpSettings as Settings
from workbench.wire.model import Usage
from workbench.wire.providers import OPENAI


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


def test_a_reservation_that_does_not_fit_waits_for_calls_in_flight_to_settle(project, server):
    server.answer = lambda _: chat("fine", tokens=1, delay=0.02)
    project.scenario(f"budget_usd = 0.50\nmax_tokens = 300\nruns = 5\n{PRICE}")
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.json["runs"], server.most_in_flight) == (0, 5, 1)


def test_a_call_is_in_the_ledger_before_it_reaches_the_server(project, server):
    reserved = []

    def answer(_):
        reserved.extend(project.rows("SELECT reserved FROM call WHERE cost IS NULL"))
        return "fine"

    server.answer = answer
    project.scenario(f"budget_usd = 1\nmax_tokens = 300\nruns = 1\n{PRICE}")
    assert project.json("measure", "s.toml").json["cost_usd"] == 0.01
    assert reserved == [(3 * 10**11,)]


def test_the_worst_case_covers_a_prompt_of_one_token_a_byte(project, server):
    def answer(got):
        tokens = len((got.system + got.prompt).encode())
        return chat("fine", usage={"prompt_tokens": tokens, "completion_tokens": 1})

    server.answer = answer
    keys = (
        "budget_usd = 1\nmax_tokens = 1\nprice = { input = 1000, output = 0, cache_write = 1000 }"
    )
    project.scenario(keys, NO_BAD.replace("Write.", "😀" * 100))
    ran = project.json("measure", "s.toml")
    assert (ran.json["runs"], ran.json["cost_usd"], ran.json["warnings"]) == (2, 0.82, [])


def test_a_bill_above_the_worst_case_is_kept_warned_of_and_allowed_for(project, server):
    server.answer = lambda _: chat("fine", tokens=400)
    project.scenario(f"budget_usd = 1\nmax_tokens = 10\nconcurrency = 1\n{PRICE}")
    ran = project.json("measure", "s.toml")
    assert (ran.json["stop"], ran.json["cost_usd"]) == ("budget", 0.8)
    assert "billed $0.40, above its worst case of $0.01" in ran.err


@pytest.mark.parametrize(
    "answer",
    [
        chat("fine", usage=False),
        chat("fine", usage={"prompt_tokens": 0, "completion_tokens": 0}),
        chat("fine", usage={"prompt_tokens": 500, "completion_tokens": -5}),
        chat("fine", usage={"prompt_tokens": 1, "completion_tokens": 10**20}),
        Raw(chat("fine").body[0], drop=True),
    ],
    ids=["no usage", "zeros", "negative", "absurd", "dropped"],
)
def test_an_unknown_bill_is_charged_at_its_reservation(project, server, answer):
    server.answer = lambda _: answer
    project.scenario(f"budget_usd = 1\nmax_tokens = 300\nruns = 1\n{PRICE}")
    result = project.json("measure", "s.toml").json
    assert result["cost_usd"] == result["unconfirmed_usd"] == 0.3
    assert "$0.30 (all unconfirmed)" in project.run("ledger").out


def test_each_retry_is_reserved_and_a_refusal_costs_nothing(project, server):
    server.answer = lambda got: refusal(503, {"retry-after-ms": "1"}) if got.number < 3 else "ok"
    project.scenario(f"budget_usd = 1\nmax_tokens = 300\nruns = 1\n{PRICE}")
    result = project.json("measure", "s.toml").json
    assert (result["runs"], result["cost_usd"], result["unconfirmed_usd"]) == (1, 0.01, 0)
    assert project.rows("SELECT cost FROM call") == [(0,), (0,), (10**10,)]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (PRICE, "a cap is required"),
        ('budget_usd = 1\napi_key_env = "SOME_KEY"', "no price is known for `m`"),
        ("budget_usd = 1\nprice = { input = 1 }", "needs both `input` and `output`"),
    ],
)
def test_nothing_is_sent_without_a_price_and_a_cap(project, server, keys, said):
    project.scenario(keys)
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, [])
    assert said in ran.err


def test_a_listed_price_belongs_to_its_provider():
    million = Usage(input=10**6, output=10**6)
    assert pricing_for(Settings(model="gpt-4o-mini"), OPENAI)(million) == Decimal("0.75")
    with pytest.raises(SetupError, match="no price is known"):
        pricing_for(Settings(model="gpt-4o-mini", base_url="http://ollama.invalid/v1"), OPENAI)


def test_the_advised_top_up_is_recorded_and_finishes_the_batch(project, server):
    project.scenario(f"budget_usd = 0.05\nmax_tokens = 30\n{PRICE}")
    advice = re.search(r"`workbench (topup .*)`", project.run("measure", "s.toml").out)[1]
    ran = project.json(*advice.split())
    assert (ran.code, ran.json["batch"], ran.counts()) == (0, "B1", [12, 0, 0, 0])
    assert len(server.received) == 12
    assert project.json("ledger").json["scenarios"][0]["cap_usd"] == 0.14
    assert "usd = 0.09" in (project.root / "notebook.toml").read_text()


def test_a_cap_in_runs_holds_for_a_free_model_and_can_be_topped_up(project, server):
    project.scenario("budget_runs = 5")
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.json["stop"], len(server.received)) == (3, "budget", 5)
    assert "`workbench topup s.toml 0 --runs 7 --resume`" in ran.err
    assert project.json("topup", "s.toml", 0, "--runs", 7, "--resume").counts() == [12, 0, 0, 0]
    assert "12 of 12" in project.run("ledger").out


def test_a_batch_can_have_a_lower_cap_of_its_own(project, server):
    project.scenario(f"budget_usd = 1\nmax_tokens = 10\n{PRICE}")
    ran = project.json("measure", "s.toml", "--budget-usd", "0.03")
    assert (ran.json["stop"], ran.json["runs"]) == ("budget", 3)
    assert "workbench resume B1 --budget-usd 0.12" in ran.err
    assert project.json("resume", "--budget-usd", "0.12").counts() == [12, 0, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["0"], "adds nothing"),
        (["1,50"], "Write it like 2.50"),
        (["nan"], "not an amount"),
        (["1000001"], "from 0 to 1,000,000"),
        (["0", "--runs", "3"], "no `budget_runs` to top up"),
        (["1", "--resume"], "no unfinished batch"),
    ],
)
def test_a_refused_top_up_adds_nothing(project, arguments, said):
    project.scenario("budget_usd = 1")
    ran = project.run("topup", "s.toml", *arguments)
    assert (ran.code, (project.root / "notebook.toml").exists()) == (2, False)
    assert said in ran.err


@pytest.mark.parametrize("change", ["edit", "fresh clone", "rename with id"])
def test_spend_is_not_reset_by(project, server, change):
    project.run("init")
    keys = f"budget_usd = 0.05\nmax_tokens = 10\nruns = 3\n{PRICE}"
    file = project.scenario(keys)
    project.run("measure", file)
    if change == "edit":
        project.write("base.md", "Something else.")
    elif change == "fresh clone":
        shutil.rmtree(project.root / ".workbench")
    else:
        file.unlink()
        file = project.scenario(f'id = "s.toml"\n{keys}', name="renamed.toml")
    result = project.json("measure", file).json
    assert (result["batch"], result["stop"], result["runs"]) == ("B2", "budget", 2)
    (account,) = project.json("ledger").json["scenarios"]
    assert account["cost_usd"] == account["cap_usd"] == float(server.billed) == 0.05


def test_a_clone_finds_the_cap_of_a_scenario_that_has_its_own_id(project):
    project.run("init")
    project.run("measure", project.scenario('id = "mine"\nbudget_runs = 1'))
    shutil.rmtree(project.root / ".workbench")
    (account,) = project.json("ledger").json["scenarios"]
    assert (account["scenario"], account["runs"], account["cap_runs"]) == ("mine", 1, 1)


def test_a_scenario_that_extends_another_has_its_own_spend(project):
    project.scenario(f'id = "base"\nbudget_usd = 0.02\nmax_tokens = 10\nruns = 2\n{PRICE}')
    project.write("child.toml", 'extends = "s.toml"')
    assert [project.run("measure", file).code for file in ("s.toml", "child.toml")] == [0, 0]
    accounts = project.json("ledger").json["scenarios"]
    assert {a["scenario"]: a["cost_usd"] for a in accounts} == {"base": 0.02, "child.toml": 0.02}


@pytest.fixture
def renamed_at_its_cap(project):
    keys = f"budget_usd = 0.03\nmax_tokens = 10\n{PRICE}"
    project.run("measure", project.scenario(keys))
    project.scenario(f'id = "x"\n{keys}')


@pytest.mark.parametrize("flags", [[], ["--budget-usd", "5"]])
def test_a_new_id_gives_a_resumed_batch_no_new_cap(project, server, renamed_at_its_cap, flags):
    ran = project.json("resume", *flags)
    assert (ran.json["stop"], server.billed) == ("budget", Decimal("0.03"))
    advice = re.search(r"`workbench (topup .*)`", ran.err)[1]
    assert project.json(*advice.split()).counts() == [12, 0, 0, 0]
    assert project.json("regrade", "s.toml").json["batch"] == "B1"


def test_a_small_top_up_under_a_new_id_buys_only_what_it_adds(project, server, renamed_at_its_cap):
    assert project.json("topup", "s.toml", "0.02", "--resume").json["stop"] == "budget"
    assert server.billed == Decimal("0.05")


@pytest.mark.parametrize("clone", [False, True])
def test_the_first_batch_under_a_new_id_is_warned_of_the_old_spend(project, clone):
    project.run("init")
    keys = f"budget_usd = 1\nmax_tokens = 10\nruns = 3\n{PRICE}"
    project.run("measure", project.scenario(keys))
    if clone:
        shutil.rmtree(project.root / ".workbench")
    said = "already spent $0.03 on 3 runs under the id `s.toml`"
    assert said in str(project.json("plan", project.scenario(f'id = "x"\n{keys}')).json)
    ran = project.json("measure", "s.toml")
    assert (ran.err.count(said), said in " ".join(ran.json["warnings"])) == (1, True)
    assert said not in project.run("measure", "s.toml").err


@pytest.mark.parametrize("file", ["s.toml", "child.toml"])
@pytest.mark.parametrize("lower", ["budget_usd = 0.03", "budget_usd = 1\nbudget_runs = 3"])
def test_a_budget_that_is_lowered_during_a_batch_is_obeyed(project, server, file, lower):
    keys = f"max_tokens = 10\nconcurrency = 1\n{PRICE}"
    project.scenario(f"budget_usd = 1\n{keys}")
    project.write("child.toml", 'extends = "s.toml"')

    def answer(got):
        if got.number == 1:
            project.write("s.toml", "budget_usd = [")
        if got.number == 3:
            project.scenario(f"{lower}\n{keys}")
            (project.root / "base.md").unlink()
        return "fine"

    server.answer = answer
    assert (project.json("measure", file).json["stop"], len(server.received)) == ("budget", 3)


@pytest.mark.parametrize("left", [None, "format = 1"], ids=["stashed", "emptied"])
def test_the_cap_does_not_grow_when_findings_vanish_during_a_batch(project, server, left):
    project.run("init")
    project.scenario(f"budget_usd = 0.05\nmax_tokens = 10\nruns = 3\nconcurrency = 1\n{PRICE}")
    project.run("measure", "s.toml")
    shutil.rmtree(project.root / ".workbench")
    book = project.root / "notebook.toml"

    def answer(_):
        book.write_text(left) if left else book.unlink(missing_ok=True)
        return "fine"

    server.answer = answer
    assert project.json("measure", "s.toml").json["stop"] == "budget"
    assert server.billed == Decimal("0.05")


def test_a_program_that_asks_for_a_very_long_reply_can_use_most_of_a_small_cap(project, server):
    server.answer = lambda got: says(got, "good", tokens=1000)
    keys = "budget_usd = 0.1\nruns = 6\nmax_run_usd = 0.25"
    price = "price = { input = 0, output = 10 }"  # A cent a reply, and 64 if it were all used.
    agent(project, "print(ask('Go.', max_tokens=64000))", keys, price=price)
    ran = project.json("measure", "s.toml")
    assert (ran.json["stop"], ran.counts()) == ("finished", [6, 0, 0, 0])
