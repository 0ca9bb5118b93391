"""Graders for behaviour: which tools a run called, in any of its steps."""

import pytest

from tests.support.provider import says, tool_results

TOOLS = "".join(f'[[tool]]\nname = "{x}"\nresult = "ok"\n' for x in ("lookup", "refund", "email"))
CALLS = [("lookup", {"id": "A1"}), ("refund", {"amount": 80}), ("refund", {"amount": 20})]
OUTCOMES = {
    'calls = "lookup"': "pass",
    'calls = "email"': "fail",
    'calls = ["lookup", "refund", "refund"]': "pass",
    'calls = ["refund", "lookup"]': "fail",
    'calls = "refund", at_most = 1': "fail",
    'calls = "email", at_most = 1': "pass",
    'calls = "refund", at_least = 2, at_most = 2': "pass",
    'calls = "refund", at_least = 3': "fail",
    'calls = "refund", arguments = "amount <= 50"': "fail",
    'calls = "refund", arguments = "amount <= {{limit}}"': "pass",
    'calls = "email", at_least = 0, arguments = "to != null"': "pass",
    'calls = "{{tool}}"': "pass",
    'not_calls = ["email", "lookup"]': "fail",
    'not_calls = "email"': "pass",
    'not_calls = "refund", arguments = "amount > 50"': "fail",
    'not_calls = "refund", arguments = "amount > 90"': "pass",
    'python = "g.py"': "pass",
}
IN_PYTHON = """
    def grade(output):
        assert [step["number"] for step in output.steps] == [1, 2, 3, 4]
        assert [call["result"] for call in output.tool_calls] == ["ok"] * 3
"""


def refunds_twice(ending):
    def answer(received):
        if (done := len(tool_results(received))) == len(CALLS):
            return says(received, ending)
        return says(received, tool=CALLS[done][0], **CALLS[done][1])

    return answer


@pytest.mark.parametrize("ending", ["Done.", ""])
def test_each_rule_sees_every_call_even_if_the_run_says_nothing(project, server, ending):
    server.answer = refunds_twice(ending)
    project.write("g.py", IN_PYTHON)
    named = [f'name = "{number}", {rule}' for number, rule in enumerate(OUTCOMES)]
    project.graded_by(
        *named, keys=f"runs = 1\n{TOOLS}", case='vars = { limit = 80, tool = "lookup" }'
    )
    project.json("measure", "s.toml")
    checks = project.json("show", "R1").json["checks"]
    assert dict(zip(OUTCOMES, (x["outcome"] for x in checks), strict=True)) == OUTCOMES
    assert 'Step 2 called refund {"amount": 80}, which breaks' in checks[8]["detail"]


def test_a_regrade_reads_the_stored_steps(project, server):
    server.answer = refunds_twice("Done.")
    project.graded_by('contains = "Done"', keys=f"runs = 1\n{TOOLS}")
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    project.graded_by('calls = "refund", at_most = 1', keys=f"runs = 1\n{TOOLS}")
    assert (project.json("regrade", "s.toml").counts(), len(server.received)) == ([0, 1, 0, 0], 4)


def test_a_single_call_counts_and_a_misspelt_tool_is_warned_of(project, server):
    server.answer = lambda received: says(received, tool="refund")
    params = 'params = { tools = [{ type = "function", function = { name = "refund" } }] }'
    project.graded_by('calls = "refund"', 'not_calls = "refnud"', keys=f"runs = 1\n{params}")
    ran = project.json("measure", "s.toml")
    (warning,) = ran.json["warnings"]
    assert ran.counts() == [1, 0, 0, 0] and "`refnud`" in warning and "refund" in warning


def test_an_example_may_be_a_recording(project, server):
    server.answer = refunds_twice("Done.")
    project.graded_by('contains = "Done"', keys=f"runs = 1\n{TOOLS}")
    project.json("measure", "s.toml")
    project.json("capture", "--run", "R1", "--step", 1)
    rule = 'not_calls = "{}", should_fail = "recordings/*.steps.json"'
    project.graded_by(rule.format("refund"), keys=TOOLS)
    assert project.run("measure", "s.toml", "--runs", 1).code == 0
    project.graded_by(rule.format("email"), keys=TOOLS)
    assert "should fail recordings/r1.steps.json" in project.run("measure", "s.toml").err


def test_a_program_with_no_gateway_is_never_passed_for_calling_nothing(project):
    head = 'runner = "command"\ncommand = "echo hi"\nmax_run_usd = 0\nruns = 1\nbudget_runs = 1\n'
    case = '[[case]]\nname = "c"\nprompt = "Go."\ngraders = [{{ {} }}]'
    project.write("s.toml", head + case.format('not_calls = "refund"'))
    ran = project.run("measure", "s.toml")
    assert ran.code == 2 and "[gateway]" in ran.err
    project.write("g.py", "def grade(output):\n    return not output.tool_calls")
    project.write("s.toml", head + case.format('python = "g.py"'))
    assert project.json("measure", "s.toml").counts() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ('calls = ["a", "b"], at_most = 1', "count one tool"),
        ('calls = "a", at_least = 2, at_most = 1', "no run could pass"),
        ('calls = "a", at_least = 0', "checks nothing"),
        ('calls = ["a", "b"], arguments = "x > 1"', "of one tool"),
        ('calls = "a", not_calls = "a"', "in both"),
        ('calls = "a", field = "x"', "Use `arguments`"),
    ],
)
def test_a_rule_that_cannot_be_meant_is_refused(project, rule, said):
    project.graded_by(rule)
    ran = project.run("plan", "s.toml")
    assert ran.code == 2 and said in ran.err


@pytest.mark.parametrize("key", ["calls", "not_calls"])
def test_a_list_is_never_taken_for_the_name_of_one_tool(project, server, key):
    tools = 'vars.tools = ["refund", "email"]'
    project.graded_by(key + ' = "{{tools}}"', keys=f"runs = 1\n{TOOLS}", case=tools)
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, [])
    assert "{{tools}} is a list" in ran.err
