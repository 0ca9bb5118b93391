"""`blame --commits`, on a history in which the test knows the commit that did harm."""

import subprocess

import pytest

from tests.procedures.blame.test_lines import PAID
from tests.support.project import NO_BAD


def git(project, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
    done = subprocess.run(command, cwd=project.root, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def commit(project, subject, files=()):
    for name, text in dict(files).items():
        project.write(name, text)
    git(project, "add", ".")
    git(project, "commit", "-m", subject)
    return git(project, "rev-parse", "HEAD")


def add_line(project, line):
    return commit(project, line, {"base.md": (project.root / "base.md").read_text() + f"{line}\n"})


@pytest.fixture
def base(project, server):
    project.scenario(PAID)
    git(project, "init")
    server.answer = lambda got: f"{'bad' if 'Rhyme' in got.system else 'good'} {got.number}"
    return commit(project, "Start")


def found(ran):
    return [piece["commit"] for piece in ran.json["pieces"]]


def test_it_names_the_commit_and_skips_those_that_cannot_matter_or_load(project, server, base):
    scenario = (project.root / "s.toml").read_text()
    add_line(project, "Be kind.")
    commit(project, "Notes", {"README.md": "Hello"})
    broken = commit(project, "Break it", {"s.toml": "model = ["})
    commit(project, "Mend it", {"s.toml": scenario, "base.md": "You write.\nBe brief.\n"})
    commit(project, "A comment", {"s.toml": scenario + "# Why.\n"})
    guilty = add_line(project, "Rhyme.")
    add_line(project, "Cite it.")
    project.write("base.md", "Rhyme. And more.")
    before = git(project, "status", "--porcelain"), git(project, "reflog")
    ran = project.json("blame", "s.toml", "--base", base, "--commits")
    assert (ran.code, found(ran), ran.json["effect"]) == (0, [guilty], "worse")
    assert (ran.json["pieces"][0]["text"], len(ran.json["suspicion"])) == ("Rhyme.", 6)
    assert broken[:7] in ran.json["warnings"][0]
    assert (git(project, "status", "--porcelain"), git(project, "reflog")) == before
    assert ran.json["cost_usd"] == float(server.billed)


def test_a_commit_beside_one_that_does_not_load_is_not_named_alone(project, base):
    scenario = (project.root / "s.toml").read_text()
    add_line(project, "Be kind.")
    elsewhere = scenario.replace("/v1", "/other/v1")
    first = commit(project, "Move it", {"s.toml": elsewhere, "base.md": "Rhyme."})
    second = commit(project, "Move it back", {"s.toml": scenario})
    ran = project.json("blame", "s.toml", "--base", base, "--head", "HEAD", "--commits")
    assert (found(ran), ran.json["relation"]) == ([first, second], "one_of")


def test_a_scenario_newer_than_the_commits_resumes_and_becomes_a_hypothesis(project, server):
    project.write("base.md", "You write.\n")
    git(project, "init")
    base = commit(project, "Start")
    add_line(project, "Be kind.")
    git(project, "checkout", "-b", "side")
    add_line(project, "Rhyme.")
    git(project, "checkout", "-")
    git(project, "merge", "--no-ff", "side", "-m", "Merge the side")
    merge = git(project, "rev-parse", "HEAD")
    add_line(project, "Cite it.")
    project.scenario(PAID.replace("= 5", "= 0.1"))
    git(project, "checkout", "base.md")
    server.answer = lambda got: f"{'bad' if 'Rhyme' in got.system else 'good'} {got.number}"
    assert project.json("blame", "s.toml", "--base", base, "--commits", "--add").code == 3
    commit(project, "Add the scenario")
    assert found(project.json("topup", "s.toml", "5", "--resume")) == [merge]
    (added,) = project.json("notebook").json["hypotheses"]
    assert (added["status"], added["stale"]) == ("supported", False)
    assert merge[:7] in added["claim"]
    project.run("report", "-o", "report.md")
    assert "first failing reply" not in (project.root / "report.md").read_text()


def test_a_commit_to_a_program_is_found_and_its_hypothesis_needs_no_git(project):
    command = "command = 'sh \"$WORKBENCH_SCENARIO_DIR/run.sh\"'"
    command += "\ndepends_on = ['run.sh']"
    project.write("s.toml", f"runner = 'command'\n{command}\nmax_run_usd = 0\n{NO_BAD}")
    git(project, "init")
    base = commit(project, "Start", {"run.sh": "echo good"})
    commit(project, "Tidy", {"run.sh": "echo good one"})
    commit(project, "Notes", {"README.md": "Hello"})
    guilty = commit(project, "Speed up", {"run.sh": "echo bad"})
    commit(project, "Tidy again", {"run.sh": "echo bad one"})
    ran = project.json("blame", "s.toml", "--base", base, "--commits", "--add")
    assert found(ran) == [guilty]
    assert "Passed over 1 commit" in ran.json["warnings"][0]
    assert project.json("test", "H1").verdicts == ["better"]


def test_a_commit_to_a_file_that_the_program_reads_unlisted_is_found(project):
    command = "command = 'cat \"$WORKBENCH_SCENARIO_DIR/docs\"/*.md'"
    project.write("s.toml", f"runner = 'command'\n{command}\nmax_run_usd = 0\n{NO_BAD}")
    git(project, "init")
    base = commit(project, "Start", {"docs/a.md": "good"})
    guilty = commit(project, "Reword", {"docs/a.md": "bad"})
    commit(project, "Notes", {"README.md": "Hello"})
    ran = project.json("blame", "s.toml", "--base", base, "--head", "HEAD", "--commits", "--add")
    assert (found(ran), len(ran.json["suspicion"])) == ([guilty], 2)
    assert "cannot be copied into a hypothesis" in ran.json["warnings"][-1]


def test_a_commit_that_changed_the_model_is_run_on_that_model(project, server, base):
    scenario = (project.root / "s.toml").read_text()
    server.answer = lambda got: f"{'good' if got.body['model'] == 'm' else 'bad'} {got.number}"
    add_line(project, "Be kind.")
    guilty = commit(project, "Cheaper", {"s.toml": scenario.replace('"m"', '"small"')})
    commit(project, "Cheaper still", {"s.toml": scenario.replace('"m"', '"tiny"')})
    assert found(project.json("blame", "s.toml", "--base", base, "--commits")) == [guilty]
    assert {got.body["model"] for got in server.received} == {"m", "small", "tiny"}


def test_nothing_is_spent_if_no_commit_changed_what_is_sent(project, server, base):
    commit(project, "Notes", {"README.md": "Hello"})
    ran = project.json("blame", "s.toml", "--base", base, "--commits")
    assert (ran.code, server.received) == (3, [])
    assert "send the same requests" in ran.json["summary"]
    assert "needs `--base`" in project.run("blame", "s.toml", "--commits").err
