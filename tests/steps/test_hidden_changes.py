"""A change that a replay hides is never eliminated, and never passes the gate in silence."""

from tests.support.agents import agent, shop
from tests.support.github import Repository
from tests.support.provider import says

LOOSE = "min_effect = 0.9\nmax_drop = 0.9\nalpha = 0.3\nbeta = 0.3\n"  # So that few runs decide.
REVIEWS = """
    ask("Start.", system="You greet.")
    print(ask(ask("Review.", system="You review."), system="You combine."))
"""


def hidden(ran):
    return [(x["voids"], x["text"]) for x in ran.json["doubts"] if x["kind"] == "hidden_by_replay"]


def test_a_fix_to_a_replayed_step_is_void_and_is_supported_from_that_step(project, server):
    def answer(got):
        if "review" in got.system:
            return says(got, "fine" if "Be fair" in got.system else "deny")
        return says(got, f"{'bad' if got.prompt == 'deny' else 'good'} {got.number}")

    server.answer = answer
    agent(project, REVIEWS, LOOSE)
    project.run("measure", "s.toml", "--runs", 1)
    project.run("capture", "--run", "R1", "--step", 3, "--name", "late")
    # As in the scenario that blame writes, another case takes the edit to the model.
    whole = '[[case]]\nname = "whole"\nprompt = "Go."\ngraders = [{ not_contains = "worst" }]\n'
    project.write("late.toml", (project.root / "late.toml").read_text() + whole)
    edit = '[proposed.gateway]\nreplace = [{ old = "You review.", new = "You review. Be fair." }]'
    project.write("fair.toml", f'extends = "late.toml"\n{edit}')
    project.run("add", "Fairness helps", "--scenario", "fair.toml")

    void = project.json("test", "H1")
    assert (void.code, void.json["status"]) == (3, "inconclusive")
    assert void.json["stop"] == "decided" and "is void" in void.json["why_stopped"]
    said = "`late` replays the answer to step 2, which the change alters, so the change was not "
    assert hidden(void) == [(True, f"{said}tested. Lower its `live_from` to 2.")]
    assert said in project.run("test", "H1", "-q").err  # The result cites this warning.
    marked = "SELECT count(*) FROM step WHERE json_extract(details, '$.differs')"
    assert project.rows(marked)[0][0] > 0

    text = (project.root / "late.toml").read_text()
    project.write("late.toml", text.replace("live_from = 3", "live_from = 2"))
    tested = project.json("test", "H1")
    assert (tested.json["status"], hidden(tested)) == ("supported", [])


def test_the_gate_says_when_a_replay_hides_a_change_to_the_programs_tool(project, tmp_path_factory):
    calls = tmp_path_factory.mktemp("outside") / "calls"
    shop(project, calls, tools=["policy"])
    calls.write_text("0")
    project.write("s.toml", LOOSE + (project.root / "s.toml").read_text())
    project.write("agent.py", (project.root / "agent.py").read_text().replace("% 11 == 0", "< 0"))
    project.run("measure", "s.toml", "--runs", 1)
    project.run("capture", "--run", "R1", "--step", 2, "--name", "late", "--good")
    repository = Repository(project, as_it_is=True)

    repository.edit("< 0", "< -1", "agent.py")
    unseen = repository.gate(files=["late.toml"])
    assert (unseen.code, "so it tests no change to that tool" in unseen.json["summary"]) == (
        0,
        True,
    )

    repository.edit("< -1", "> 0", "agent.py")
    seen = repository.gate(files=["late.toml"])
    assert seen.code == 3
    assert "`policy` returned at step 1, so the change to that tool was not" in seen.json["summary"]


def test_a_change_to_a_later_prompt_shows_the_gate_that_the_change_was_run(project, server):
    server.answer = lambda got: says(got, "good")
    agent(project, REVIEWS, LOOSE)
    repository = Repository(project, as_it_is=True)
    repository.edit("You combine.", "You sum up.", "agent.py")
    gated = repository.gate()
    assert (gated.code, gated.json["summary"][:30]) == (0, "This change made no test worse")
