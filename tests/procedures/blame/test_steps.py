"""`blame --run`, on agents whose model goes wrong at a step that the test knows."""

from decimal import Decimal

from tests.support.agents import agent
from tests.support.project import NO_BAD
from tests.support.provider import says, tool_results
from tests.support.server import PRICE

# Each step is told all that was said before it.
CHAIN = """
said = []
for number in range(1, 4):
    said.append(ask(f"Step {number}.", *said))
print(said[-1])
"""


def slip_at(server, at):
    """R1 slips at that step. No later run does by itself, but a slip is always carried on."""

    def answer(got):
        slips = got.number == at or "bad" in str(got.body["messages"])
        return says(got, f"{'bad' if slips else 'good'} {got.number}")

    server.answer = answer


def slipping_conversation(project, server, at=2, cap=5, keys=""):
    """Three steps with no program, which is far quicker."""
    slip_at(server, at)
    case = NO_BAD.replace("prompt =", f"{keys}\nfollow_ups = ['And?', 'So?']\nprompt =")
    project.scenario(f"budget_usd = {cap}\nmax_tokens = 20\n{PRICE}", case)
    assert project.json("measure", "s.toml", "--runs", "1").counts() == [0, 1, 0, 0]


def test_it_names_the_step_pays_only_for_live_calls_and_adds_a_hypothesis(project, server):
    project.write("notebook.toml", "")
    slip_at(server, 2)
    agent(project, CHAIN)
    project.run("measure", "s.toml")
    ran = project.json("blame", "--run", "R1", "--runs", "30", "--concurrency", "1", "--add")
    assert (ran.code, ran.json["kind"], ran.json["run"]) == (0, "steps", "R1")
    assert [(x["number"], x["text"]) for x in ran.json["pieces"]] == [(2, "bad 2")]
    assert ran.json["warnings"] == []
    assert len(server.received) < 3 * ran.json["runs"]
    assert project.json("ledger").json["cost_usd"] == float(server.billed)
    (added,) = project.json("notebook").json["hypotheses"]
    assert (added["status"], added["stale"]) == ("supported", False)
    assert added["claim"] == "Step 2 of R1 makes `c` fail more often"
    measured = project.json("measure", added["scenario"], "--runs", "1")
    assert [x["name"] for x in measured.json["cases"]] == ["c-after-step-2", "c-from-step-2"]
    assert [measured.counts(case=n)[:2] for n in (0, 1)] == [[0, 1], [1, 0]]


def test_a_pasted_text_that_varies_is_quoted_as_a_lead(project, server, tmp_path_factory):
    seen = tmp_path_factory.mktemp("outside") / "seen"
    server.answer = lambda got: says(got, "bad" if "Archived" in got.prompt else "good")
    code = f"""
        found = "Any time." if os.path.exists({str(seen)!r}) else "Archived: no returns."
        open({str(seen)!r}, "w")
        print(ask(f"Passage:\\n{{found}}\\nMay I return it?"))
    """
    project.write("notebook.toml", "")
    agent(project, code)
    project.run("measure", "s.toml")
    ran = project.run("blame", "--run", "R1", "--runs", "30", "--concurrency", "1")
    said = " ".join(ran.out.split())
    assert (ran.code, "Step 1's request differs from run to run" in said) == (3, True)
    assert "R1 sent “Archived: no returns.”, and" in said and "workbench patterns B1" in said
    assert "not finished" not in said and "Check that the case" not in ran.err
    assert "Archived" not in (project.root / "notebook.toml").read_text()


def test_it_stops_at_the_cap_and_goes_on_after_a_top_up(project, server):
    slipping_conversation(project, server, at=1, cap=0.22)
    assert project.json("blame", "--run", "R1").json["stop"] == "budget"
    assert server.billed <= Decimal("0.22")
    ran = project.run("topup", "s.toml", "5", "--resume")
    assert (ran.code, "step 1 of 3" in ran.out) == (0, True)


def test_the_step_of_a_rare_defect_is_found_and_kept(project, server):
    slipping_conversation(project, server, keys="defect_rate = 0.01")
    ran = project.json("blame", "--run", "R1", "--add")
    assert [x["number"] for x in ran.json["pieces"]] == [2]
    assert (ran.json["hypothesis"], ran.json["warnings"]) == ("H1", [])
    assert project.json("test", "H1").json["status"] == "supported"


def test_no_step_is_to_blame_if_the_run_fails_afresh_too(project, server):
    slipping_conversation(project, server)
    server.answer = lambda got: says(got, "bad")
    ran = project.json("blame", "--run", "R1")
    assert (ran.code, ran.json["pieces"]) == (3, [])
    assert "The prompt or the input is to blame" in ran.json["summary"]
    (mix, *_), *_ = project.rows("SELECT id FROM run WHERE arm = 'mix'")
    assert "one of the mixes" in project.run("blame", "--run", f"R{mix}").err


def test_it_says_so_if_a_replay_does_not_bring_the_failure_back(project, server):
    slipping_conversation(project, server)
    project.write("s.toml", (project.root / "s.toml").read_text().replace('"bad"', '"worse"'))
    ran = project.json("blame", "--run", "R1")
    assert (ran.code, "does not bring the failure back" in ran.json["summary"]) == (3, True)


def test_it_replays_a_conversation_on_the_arm_and_the_row_that_made_it(project, server):
    def answer(got):
        assert "FIX" in got.system
        if results := tool_results(got):
            wrong = "wrong" in str(got.body["messages"])
            return says(got, f"{'bad' if wrong else 'good'} {results}")
        return says(got, "", "lookup", id="wrong" if got.number == 1 else "right")

    server.answer = answer
    project.write("rows.csv", "name,what\nlate,parcel\n")
    case = "[[case]]\nname = 'c'\ndataset = 'rows.csv'\nprompt = 'Find {{what}}.'\n"
    tool = "[[tool]]\nname = 'lookup'\nresult = 'found'\n"
    graders = "graders = [{ not_contains = 'bad' }]\n"
    project.scenario(f"budget_usd = 5\nmax_tokens = 20\n{PRICE}", case + graders + tool, fix=True)
    project.run("measure", "s.toml", "--arm", "proposed")
    ran = project.json("blame", "--run", "B1/R1", "--add")
    assert [x["text"] for x in ran.json["pieces"]] == ['lookup({"id": "wrong"})']
    assert (ran.json["case"], ran.json["hypothesis"]) == ("c/late", "H1")


def test_what_cannot_be_replayed_is_refused_before_spending(project, server):
    slipping_conversation(project, server)
    project.run("measure", "s.toml", "--runs", "1")
    project.write("plain.toml", (project.root / "s.toml").read_text().replace("Write.", "Stop."))
    server.answer = lambda _: "bad"
    project.scenario("runs = 1", name="one.toml")
    project.run("measure", "one.toml")
    calls = len(server.received)
    for flags, said in [
        (["--run", "R9"], "There is no run `R9`"),
        (["--run", "R2"], "needs a run that failed"),
        (["--run", "R3"], "has no recorded steps"),
        (["--run", "R1", "--case", "other"], "It failed `clean`"),
        (["--run", "R1", "--input"], "does not go with `--run`"),
        ([], "Name a scenario's file"),
    ]:
        ran = project.run("blame", *flags)
        assert (ran.code, said in ran.err) == (2, True), ran.err
    (project.root / "plain.toml").replace(project.root / "s.toml")
    assert "no arm sends what R1 was sent" in project.run("blame", "--run", "R1").err
    assert len(server.received) == calls
