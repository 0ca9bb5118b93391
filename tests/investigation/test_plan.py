"""`plan` and `calibrate`: what to know before relying on a batch."""

import pytest

from tests.procedures.test_verdicts import GUARD, hypothesis, in_turn
from tests.support.agents import agent
from tests.support.project import NO_BAD, fixed_by_proposed
from tests.support.server import PRICE

# A run costs one cent, and two at worst.
PRICED = f"max_tokens = 20\n{PRICE}\n"
WITH_EXAMPLES = GUARD.replace("}]", ', should_pass = ["good.txt"], should_fail = ["bad.txt"] }]')


def test_a_plan_gives_cost_cap_and_reach_and_neither_spends_nor_writes(project, server):
    project.scenario(f"{PRICED}budget_usd = 3", fix=True)
    files = set(project.root.rglob("*"))
    plan, shown = project.json("plan", "s.toml").json, project.run("plan", "s.toml").out
    assert (plan["most_runs"], plan["worst_usd"], plan["left_usd"]) == (60, 1.2, 3)
    assert plan["expected_usd"] == pytest.approx(plan["expected_runs"] * 0.02, abs=0.01)
    assert 8 < plan["expected_runs"] < 60
    assert (plan["smallest_effect"], plan["warnings"]) == ({"target": 0.37}, [])
    for words in ("at worst $1.20", "no past runs", "$3.00 left of $3.00", "a gain of 37 points"):
        assert words in shown
    assert (server.received, set(project.root.rglob("*"))) == ([], files)


def test_reservations_are_never_given_as_a_likely_cost(project):
    project.scenario(f"max_tokens = 1000\n{PRICE}\nbudget_usd = 3", fix=True)
    shown = " ".join(project.run("plan", "s.toml", "--fast").out.split())
    assert "at worst $60.00" in shown and "about $" not in shown
    assert "will probably run out" not in shown and "The budget cannot" not in shown


def test_past_tokens_are_priced_as_today_and_serve_for_new_arms_and_files(project, server):
    def cost_of_a_run(file):
        plan = project.json("plan", file).json
        assert (plan["by_reservations"], plan["past_runs"]) == (False, 2)
        return pytest.approx(plan["expected_usd"] / plan["expected_runs"], rel=0.02)

    file = project.scenario(f"max_tokens = 1000\n{PRICE}\nbudget_usd = 3")
    project.run("measure", "s.toml", "--runs", 2)
    project.write("new.md", "Another prompt.")
    project.write("h.toml", 'extends = "s.toml"\n[proposed]\nsystem = ["new.md"]')
    project.write("g.toml", 'extends = "s.toml"\n[grid]\nmax_tokens = [900, 800]')
    assert cost_of_a_run("h.toml") == 0.01 and cost_of_a_run("g.toml") == 0.01
    text = file.read_text()
    for model, output, cost in (("big", 10_000, 0.1), ("tiny", 100, 0.001), ("m", 2000, 0.02)):
        priced = text.replace(PRICE, f"price = {{ input = 0, output = {output} }}")
        file.write_text(priced.replace('model = "m"', f'model = "{model}"'))
        assert cost_of_a_run("s.toml") == cost


def test_a_plan_goes_by_past_runs(project, server):
    server.answer = fixed_by_proposed
    project.scenario(f"{PRICED}budget_usd = 3\nconcurrency = 1", fix=True)
    project.run("compare", "s.toml")
    plan = project.json("plan", "s.toml").json
    assert (plan["past_runs"], plan["left_usd"]) == (8, 2.92)
    assert 8 < plan["expected_runs"] < 13
    assert plan["expected_usd"] == pytest.approx(plan["expected_runs"] * 0.01, abs=0.001)


def test_a_plan_shows_what_a_smaller_max_drop_costs(project):
    project.scenario(cases=GUARD, fix=True)
    small, usual, large = project.json("plan", "s.toml").json["max_drop"]
    assert [each["max_drop"] for each in (small, usual, large)] == [0.3, 0.5, 0.7]
    assert small["runs"] > usual["runs"] > large["runs"]
    assert small["all_held"] < usual["all_held"]


@pytest.mark.parametrize(
    ("keys", "fix", "warning"),
    [
        ("runs = 2", True, "`runs = 2` is too few for a target case to reach any verdict"),
        ("runs = 4", False, "`runs = 4` is too few for a target case to rule a change out"),
        ('runs = 3\nrule = "contracts"', True, "noise could explain any verdict"),
        ("budget_runs = 5", True, "The budget cannot reach any verdict: 5 runs left"),
        ("budget_runs = 12", True, "The budget will probably run out"),
        (f"{PRICED}budget_usd = 0.01", True, "The budget cannot reach any verdict: $0.01 is left"),
        (f"{PRICED}budget_usd = 0.1", True, "worst cost, the budget cannot reach any verdict"),
    ],
)
def test_a_plan_warns_when_no_verdict_is_in_reach(project, keys, fix, warning):
    hypothesis(project, keys, fix=fix)
    (said,) = project.json("plan", "s.toml").json["warnings"]
    assert warning in said


def test_a_comparison_may_have_more_runs_than_the_exact_rule_takes(project):
    project.scenario("runs = 2000\nmin_effect = 0.05", fix=True)
    plan = project.json("plan", "s.toml").json
    assert (plan["most_runs"], plan["smallest_effect"]) == (4000, {"target": 0.06})


@pytest.mark.parametrize(
    ("series", "problems"),
    [("+", []), ("++-", ["flickers"]), ("++0", ["flickers"]), ("-", ["always_fails"])],
)
def test_calibrate_names_regression_cases_that_cannot_guard(project, server, series, problems):
    server.answer = in_turn(series)
    project.scenario("runs = 6", NO_BAD + GUARD, fix=True)
    ran = project.json("calibrate", "s.toml")
    assert [(p["kind"], p["name"]) for p in ran.json["problems"]] == [
        (p, "guard") for p in problems
    ]
    assert ran.code == len(problems)
    assert [(got.prompt, "FIX" in got.system) for got in server.received] == [("Guard.", False)] * 6


@pytest.mark.parametrize(
    ("command", "code"), [("calibrate", 1), ("measure", 2), ("compare", 2), ("plan", 2)]
)
@pytest.mark.parametrize(("both", "misjudged"), [("fine", "bad.txt"), ("bad", "good.txt")])
def test_a_grader_that_misjudges_an_example_is_caught_before_any_run(
    project, server, command, code, both, misjudged
):
    project.write("good.txt", both)
    project.write("bad.txt", both)
    project.scenario(cases=WITH_EXAMPLES, fix=True)
    ran = project.run(command, "s.toml")
    assert (ran.code, server.received) == (code, [])
    assert misjudged in ran.out + ran.err


def test_sound_examples_pass_calibration(project):
    project.write("good.txt", "fine")
    project.write("bad.txt", "bad")
    project.scenario("runs = 2", WITH_EXAMPLES)
    ran = project.run("calibrate", "s.toml")
    assert (ran.code, "2 examples" in ran.out) == (0, True)


@pytest.mark.parametrize(
    ("own", "warned"), [("", True), ("price = { input = 0, output = 0 }", False)]
)
def test_an_arm_that_is_free_only_for_want_of_a_price_is_warned_of(project, own, warned):
    project.scenario(
        f'budget_usd = 3\nmax_tokens = 20\n{own}\n[proposed]\nmodel = "small"\n{PRICE}'
    )
    warnings = project.json("plan", "s.toml").json["warnings"]
    assert any("The baseline arm has no `price`" in each for each in warnings) == warned


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        (f"{PRICED}params = {{ web_search_options = {{}} }}", "`web_search_options`"),
        (f"{PRICED}api = 'responses'\nparams.tools = [{{ type = 'web_search' }}]", "`web_search`"),
        (f"{PRICED}runner = 'anthropic'\nparams.tools = [{{ type = 'web_fetch' }}]", "`web_fetch`"),
        (f"{PRICED}params.tools = [{{ type = 'function', function.name = 'f' }}]", None),
        ("params = { web_search_options = {} }", None),
    ],
    ids=["chat", "responses", "messages", "its own tool", "a free server"],
)
def test_params_that_are_billed_apart_from_tokens_are_refused(project, keys, named):
    project.scenario(f"budget_usd = 3\n{keys}")
    ran = project.run("plan", "s.toml")
    assert ran.code == (2 if named else 0)
    assert not named or named in ran.err


def test_a_plan_that_goes_by_a_programs_limit_names_the_key(project):
    agent(project, "print(ask('a'))", "budget_usd = 1\nruns = 5")
    *_, warning = project.json("plan", "s.toml").json["warnings"]
    assert warning.endswith("Lower `max_run_usd` if your runs cost less.")
