"""A change that a replay hides is never eliminated, and never passes the gate in silence."""

from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.agents import agent, shop
from tests.support.github import Repository
from tests.support.project import NO_BAD
from tests.support.provider import says, tool_results
from workbench.engine import hidden_changes
from workbench.engine.changed_files import open_to_tools
from workbench.scenario.loading.load import load_scenario
from workbench.store.database import Store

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


def kinds(result):
    return [(x["kind"], x["voids"]) for x in result["doubts"] if "replay" in x["kind"][-8:]]


def test_a_gate_is_green_on_a_replayed_tool_only_if_no_change_can_reach_it(
    project, tmp_path_factory
):
    calls = tmp_path_factory.mktemp("outside") / "calls"
    shop(project, calls, tools=["policy"])
    calls.write_text("0")
    project.write("s.toml", LOOSE + (project.root / "s.toml").read_text())
    beside = "open(os.path.dirname(__file__) + '/{}').read()".format
    code = (project.root / "agent.py").read_text().replace("% 11 == 0", "< 0")
    code = code.replace('"Returns within 30 days."', beside("POLICY.md"))
    project.write("agent.py", code.replace("sys.stdin.read()", beside("ask.txt")))
    files = {"POLICY.md": "30 days.", "ask.txt": "May I return it?", "README.md": "A shop."}
    for name, text in files.items():
        project.write(name, text)
    project.run("measure", "s.toml", "--runs", 1)
    project.run("capture", "--run", "R1", "--step", 2, "--name", "late", "--good")
    repository = Repository(project, as_it_is=True)

    repository.edit("shop", "small shop", "README.md")
    repository.edit("it?", "it, please?", "ask.txt")
    assert (harmless := repository.gate(files=["late.toml"])).code == 0, harmless.json["summary"]
    assert kinds(harmless.json) == []

    repository.edit("< 0", "< -1", "agent.py")
    unseen = repository.gate("--allow-unclear", files=["late.toml"])
    assert (unseen.code, kinds(unseen.json)) == (3, [("tool_only_replayed", True)])
    assert unseen.json["summary"].startswith(
        "The gate does not pass. `late` replays what `policy` returned at step 1, so what the "
        "change to agent.py does to that tool was not tested. Also test a fresh-start case"
    )
    both = repository.gate(files=["late.toml", "s.toml"])
    assert (both.code, [kinds(each) for each in both.json]) == (0, [[], []])
    assert "void" in unseen.json["why_stopped"]
    assert not any("void" in each["why_stopped"] for each in both.json)

    repository.git("checkout", "agent.py")
    repository.edit("30", "No", "POLICY.md")
    seen = project.run("gate", "late.toml", "--base", "main", "-q")
    said = "`policy` returned at step 1, so the change to that tool was not"
    assert (seen.code, " ".join(seen.out.split()).count(said)) == (3, 1)


def test_a_gate_does_not_pass_a_changed_script_of_a_replayed_tool(project, server):
    server.answer = lambda got: says(got, "good") if tool_results(got) else says(got, "", "policy")
    project.write("policy.sh", "echo 30 days")
    tool = "[[tool]]\nname = 'policy'\ncommand = 'sh $WORKBENCH_SCENARIO_DIR/policy.sh'\n"
    project.scenario(LOOSE, NO_BAD + tool)
    project.run("measure", "s.toml", "--runs", 1)
    project.run("capture", "--run", "R1", "--step", 2, "--name", "late", "--good")
    repository = Repository(project, as_it_is=True)
    repository.edit("30", "No", "policy.sh")
    gated = repository.gate(files=["late.toml"])
    assert (gated.code, kinds(gated.json)) == (3, [("tool_only_replayed", True)])


@pytest.mark.parametrize(
    ("values", "runs", "apart"), [(2, 19, True), (2, 3, False), (19, 19, False)]
)
def test_results_that_vary_are_told_apart_only_beyond_chance(values, runs, apart):
    old, new = ({(1, "search"): {f"{arm}{n}" for n in range(values)}} for arm in "ab")
    assert bool(hidden_changes._set_apart(old, new, runs, runs)) == apart


def test_a_change_to_a_later_prompt_shows_the_gate_that_the_change_was_run(project, server):
    server.answer = lambda got: says(got, "good")
    agent(project, REVIEWS, LOOSE)
    repository = Repository(project, as_it_is=True)
    repository.edit("You combine.", "You sum up.", "agent.py")
    gated = repository.gate()
    assert (gated.code, gated.json["summary"][:30]) == (0, "This change made no test worse")


def test_any_prose_but_a_readme_may_be_what_a_tool_retrieves(project):
    scenario = load_scenario(project.root / project.scenario())
    changed = ["README.md", "LICENSE", "faq.md", "POLICY.md", "docs/returns.md", "docs/README.md"]
    for name in changed:
        project.write(name, "Returns within 30 days.")
    files = tuple(project.root / name for name in changed)
    arms = {name: replace(arm, changed_files=files) for name, arm in scenario.arms.items()}
    gated = replace(scenario, arms=arms, copies={project.root: project.root})
    with closing(Store(project.root)) as store:
        assert open_to_tools(store, gated, 1) == sorted(changed[2:])
