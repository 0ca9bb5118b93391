"""A finding of an earlier release says so where today's rules would have asked for more."""

import re
import shutil
import tomllib

import pytest

from tests.procedures.test_verdicts import hypothesis
from tests.support.project import NO_BAD, fixed_by_proposed
from tests.test_released import EVERY_KIND, RELEASED, restore
from workbench.evidence.design import RULES
from workbench.notebook import file as notebook

FINDING = """
[[finding]]
hypothesis = "H1"
status = "{status}"
summary = "As it was said."
batch = "B{number}"
command = "test"
scenario = "s.toml"
stop = "decided"
runs = 8
cost_usd = 0
at = 2026-01-01T00:00:00Z
uid = "u{number}"
fingerprint = "f{number}"
cases = [{{ name = "c", {case} }}]
{more}
"""
GAIN = 'kind = "target", verdict = "better", baseline = [0, 40, 0, 0], proposed = [40, 0, 0, 0]'
ON_ROWS = f"{GAIN}, gain = 1, gain_interval = [0.1, 1], rows = 50"
HELD = 'kind = "regression", verdict = "held", baseline = [4, 0, 0, 0], proposed = [4, 0, 0, 0]'
NO_GAIN = 'kind = "target", verdict = "no_gain", baseline = [{0}, 0, 0], proposed = [{0}, 0, 0]'


def finding(case, status="supported", number=1, more=""):
    return FINDING.format(case=case, status=status, number=number, more=more)


def said_of(project, *findings):
    project.write("notebook.toml", "".join(findings))
    doubts = notebook.read(project.root).finding[-1].doubts
    return " ".join(each.text for each in doubts if each.kind == "earlier_rules")


@pytest.mark.parametrize(
    ("case", "status", "said"),
    [
        (f"{ON_ROWS}, rows_seen = 10", "supported", "a row counted each time"),
        (f"{ON_ROWS}, rows_seen = 40", "supported", "holds only for these rows"),
        (HELD, "supported", "only a drop of 50 points"),
        (f"{HELD}, margin = 0.1", "supported", ""),
        (NO_GAIN.format("19, 1"), "eliminated", "halves the failures"),
        (NO_GAIN.format("0, 10"), "eliminated", ""),
        (f'{GAIN}, metric = "cost"', "supported", "fewer than 60 pairs"),
        (GAIN, "supported", ""),
        (HELD, "inconclusive", ""),
    ],
)
def test_only_what_the_rules_have_changed_is_doubted(project, case, status, said):
    doubt = said_of(project, finding(case, status))
    assert said in doubt and bool(doubt) == bool(said)
    assert not said_of(project, finding(case, status, more=f"rules = {RULES}"))


def test_a_later_try_was_not_confirmed(project):
    first = finding(NO_GAIN.format("0, 10"), "eliminated")
    assert "followed 1 other try" in said_of(project, first, finding(GAIN, number=2))


def as_an_earlier_release_wrote_it(project, more=""):
    path = project.root / "notebook.toml"
    assert tomllib.loads(path.read_text())["finding"][0]["rules"] == RULES
    unmarked = re.sub(r"(?m) +# \w{8}$|^(hypothesis_)?entry = .*\n", "", path.read_text())
    path.write_text(unmarked.replace(f"rules = {RULES}\n", more))
    shutil.rmtree(project.root / ".workbench")


def test_a_finding_whose_warning_now_voids_it_is_not_adopted(project, server):
    server.answer = fixed_by_proposed
    hypothesis(project, "", NO_BAD, fix=True)
    project.run("test", "H1")
    warning = "The gateway's `replace` never found “x” in a system prompt."
    as_an_earlier_release_wrote_it(project, f'warnings = ["{warning}"]\n')
    (standing,) = project.json("notebook").json["hypotheses"]
    assert standing["status"] == "inconclusive" and "void" in standing["summary"]
    assert project.run("adopt", "H1", "--yes").code == 2


def test_adopt_and_the_report_carry_the_doubt(project, server):
    server.answer = fixed_by_proposed
    hypothesis(project, "", NO_BAD, fix=True)
    project.run("test", "H1")
    as_an_earlier_release_wrote_it(project)
    path, tried = project.root / "notebook.toml", finding(GAIN, number=9).replace('"c"', '"clean"')
    path.write_text(path.read_text().replace("[[finding]]", f"{tried}\n[[finding]]"))
    project.run("report", "-o", "r.md")
    assert "was not confirmed" in (project.root / "r.md").read_text()
    adopted = project.json("adopt", "H1", "--yes")
    assert "earlier_rules" in [each["kind"] for each in adopted.json["doubts"]]
    assert "was not confirmed" in " ".join(adopted.err.split())


def test_a_judge_of_an_earlier_release_is_doubted(project):
    project.graded_by(
        f'name = "tone", rubric = "It is polite.", model = "j", base_url = "{project.server.url}"'
    )
    stated = '[[hypothesis]]\nid = "H1"\nclaim = "It helps"\nscenario = "s.toml"\n'
    project.write("notebook.toml", stated + finding(GAIN))
    (standing,) = project.json("notebook").json["hypotheses"]
    assert standing["error"] is None and "a judge graded it" in standing["warnings"][0]


def test_a_released_gain_on_rows_keeps_its_status_and_is_doubted(project):
    restore(project, EVERY_KIND)
    standings = project.json("notebook").json["hypotheses"]
    (doubted,) = [x for x in standings if any(y["kind"] == "earlier_rules" for y in x["doubts"])]
    assert doubted["status"] == "supported" and "only for these rows" in doubted["warnings"][-1]


def test_a_released_batch_keeps_its_rules_when_it_is_regraded(project):
    restore(project, RELEASED / "format-2")
    project.run("regrade", "guard.toml", "--batch", "B1")
    findings = notebook.read(project.root).finding
    assert len(findings) == 3 and findings[-1].rules < RULES


def test_rows_and_regrade_give_a_released_batch_its_doubt(project):
    restore(project, EVERY_KIND)
    adopted = (project.root / "base.md").read_text()
    project.write("base.md", adopted.splitlines(keepends=True)[0])  # As B1 had it.
    for command in (["rows", "B1"], ["regrade", "guard.toml", "--batch", "B1"]):
        assert project.run(*command).err.count("Today's rules might not give this finding") == 1
        assert "earlier_rules" in [each["kind"] for each in project.json(*command).json["doubts"]]
