"""The gate and `merge` on a pull request, against a GitHub on loopback."""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import indent

import pytest

from tests.support.github import CASES, GitHub, Repository, bad_if_broken
from tests.support.project import Project
from tests.support.server import Raw, json_answer
from workbench.notebook import file as notebook

TOP = Path(__file__).parents[2]
ACTIONLINT = TOP / ".tools/actionlint/bin/actionlint"
PR = ("gate", "s.toml", "--pr", "7")


@pytest.fixture
def github(project, monkeypatch, request):
    repository = Repository(project, **getattr(request, "param", {}))
    repository.break_prompt()
    github = GitHub(repository, monkeypatch)
    yield github
    github.server.close()


@pytest.fixture
def types(monkeypatch):
    def at_a_terminal(answer):
        keyboard = io.StringIO(answer)
        keyboard.isatty = lambda: True
        monkeypatch.setattr(sys, "stdin", keyboard)

    return at_a_terminal


@pytest.mark.parametrize("login", [None, "maintainer"])
def test_one_comment_is_kept_up_to_date_past_pages_and_imitations(project, github, login):
    github.login = login
    for _ in range(130):
        github.comment("<!-- workbench gate --> Pasted.", "stranger")
    assert project.run(*PR).code == 1
    assert "## This change made 1 test worse." in github.comments[130]["body"]
    project.write("base.md", "You write.\n")
    github.head = github.repository.commit()
    assert project.run(*PR).code == 0
    assert len(github.comments) == 131 and "nothing was run" in github.comments[130]["body"]
    assert all("Pasted" in each["body"] for each in github.comments[:130])


def test_a_shallow_clone_fetches_both_versions(project, server, github, tmp_path):
    uri, clone = project.root.as_uri(), tmp_path / "clone"
    github.repository.git("clone", "--quiet", "--depth=1", "--branch=main", uri, clone)
    assert Project(clone, server).json(*PR).verdicts == ["worse"]
    assert (clone / "base.md").read_text() == "You write.\n"


def test_a_read_only_token_still_reports_and_exits_right(project, github, monkeypatch):
    github.read_only = True
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := project.write("../summary", "Old\n")))
    ran = project.run(*PR)
    assert (ran.code, github.comments) == (1, [])
    assert "403" in ran.err and "pull-requests: write" in ran.err
    assert summary.read_text().startswith("Old\n## This change made 1 test worse.")


def test_a_result_for_a_head_that_has_moved_is_not_posted(project, server, github):
    server.answer = lambda got: setattr(github, "head", "a" * 40) or bad_if_broken(got)
    ran = project.run(*PR)
    assert (ran.code, github.comments) == (1, [])
    assert "has moved on" in ran.err


def test_the_repository_may_come_from_the_origin_and_a_rate_limit_is_obeyed(
    project, github, monkeypatch
):
    monkeypatch.delenv("GITHUB_REPOSITORY")
    github.repository.git("remote", "add", "origin", "git@127.0.0.1:acme/prompts.git")
    github.before = lambda got: got.number == 1 and json_answer({}, 403, {"retry-after": "0"})
    assert (project.run(*PR).code, len(github.comments)) == (1, 1)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (json_answer({"message": "Not Found"}, 404), "Check the number"),
        (Raw(b"<p>"), "not its API"),
    ],
)
def test_a_pull_request_that_cannot_be_read_spends_nothing(
    project, server, github, answer, message
):
    github.before = lambda received: answer
    ran = project.run(*PR)
    assert (ran.code, server.received) == (2, [])
    assert message in ran.err


MANY = "".join(CASES.replace('"kind"', f'"@team {number}"') for number in range(30))


@pytest.mark.parametrize("github", [{"cases": MANY}], indirect=True)
def test_a_comment_fits_and_model_text_stays_in_its_block(project, server, github):
    server.answer = lambda got: bad_if_broken(got) + "\n```\n@everyone </details>" * 100
    assert project.run(*PR, "--rule", "contracts", "--runs", "1").code == 1
    (comment,) = github.comments
    outside = re.sub(r"^(`{3,})\w+\n.*?\n\1$", "", comment["body"], flags=re.DOTALL | re.MULTILINE)
    assert "30 tests worse" in outside and "more tests" in outside
    assert "@everyone" in comment["body"] and not re.search(r"@\w|</details|```", outside)


def test_a_merge_needs_a_verdict_and_a_yes_at_a_terminal(project, github, types, monkeypatch):
    types("yes\n")
    assert "no verdict" in project.run("merge", "--pr", "7").err
    project.run(*PR)
    monkeypatch.setattr(sys, "stdin", io.StringIO("yes\n"))
    assert "at a terminal" in project.run("merge", "--pr", "7").err
    types("\n")
    assert (project.run("merge", "--pr", "7").code, github.merges) == (3, [])

    shutil.rmtree(project.root / ".workbench")  # As when the gate ran in CI.
    types("yes\n")
    ran = project.run("merge", "--pr", "7", "--method", "squash")
    assert ran.code == 0 and "made 1 test worse" in ran.err and "all the same" in ran.err
    assert github.merges == [{"sha": github.head, "merge_method": "squash"}]
    (entry,) = notebook.read(project.root).merge
    assert (entry.decision, entry.head, entry.passed) == ("merged", github.head, False)


@pytest.mark.parametrize("moves_at", ["GET", "PUT"])
def test_a_head_that_was_not_tested_is_never_merged(project, github, types, moves_at):
    project.run(*PR)
    pasted = github.comments[0]["body"].replace(github.head, "a" * 40)
    github.comment(pasted, "stranger")
    github.before = lambda got: got.method == moves_at and setattr(github, "head", "a" * 40)
    types("yes\n")
    ran = project.run("merge", "--pr", "7")
    assert (ran.code, github.merges, notebook.read(project.root).merge) == (2, [], [])
    assert "again" in ran.err


def test_a_merge_whose_answer_was_lost_is_still_recorded(project, github, types):
    project.run(*PR)
    github.before = lambda got: got.method == "PUT" and (github.merges.append(1) or Raw(drop=True))
    types("yes\n")
    assert project.run("merge", "--pr", "7").code == 0
    assert notebook.read(project.root).merge[0].decision == "merged"


def test_a_stack_is_merged_from_the_bottom_and_only_a_finished_merge_is_noted(
    project, github, types, monkeypatch
):
    project.run(*PR)
    monkeypatch.setattr("workbench.procedures.gate.github._POLL_S", 0)
    pending = {"status": "pending", "details": {"uuid": "u1"}}
    asked = []

    def merge(base, ending):
        answers = iter([pending, pending, ending])

        def as_a_stack(got):
            if got.path.endswith("/pulls/7"):
                sides = {"base": {"sha": github.base, "ref": base}, "head": {"sha": github.head}}
                state = {"state": "open", "draft": False, "merged": False, "title": "Tidy"}
                return json_answer(sides | state | {"stack": {"base": {"ref": "main"}}})
            if got.path.endswith("/merge-async" if got.method == "PUT" else "/merge-async/u1"):
                asked.append(got.body)
                return json_answer(next(answers))
            return None

        github.before = as_a_stack
        types("yes\n")
        return project.run("merge", "--pr", "7")

    upper = merge("lower", None)
    assert (upper.code, asked) == (2, []) and "stacked on `lower`" in upper.err
    failed = merge("main", {"status": "failed", "details": {"message": "A check is red."}})
    assert failed.code == 2 and "A check is red" in failed.err
    queued = merge("main", {"status": "enqueued"})
    assert queued.code and "still enqueued" in queued.err
    assert notebook.read(project.root).merge == []
    assert merge("main", {"status": "merged", "details": {"sha": "e" * 40}}).code == 0
    assert (asked[0]["sha"], github.merges) == (github.head, [])
    assert notebook.read(project.root).merge[0].commit == "e" * 40


def test_the_action_needs_only_the_bash_and_the_tools_of_macos():
    newer_bash = (
        r"\b(mapfile|readarray|coproc|globstar|lastpipe|inherit_errexit|EPOCH\w+|BASHPID)\b",
        r"\b(declare|local|typeset) -\w*[Aglnu]|\bwait -n|\[\[ -v|\|&|&>>|;;?&|\[-\d+\]",
        r"\$\{\w+(\[.\])?(,|\^|@\w)",
    )
    differ_on_bsd = (
        r"\b(sed|grep|awk|date|stat|readlink|realpath|timeout|xargs|find|mktemp|\w+sum)\b"
    )
    scripts = re.findall(r"run: \|\n((?: {8}.*\n)+)", (TOP / "action.yml").read_text())
    assert len(scripts) == 2
    assert not re.search("|".join((*newer_bash, differ_on_bsd)), "".join(scripts))


def test_the_actions_script_runs_the_gate(project, github, monkeypatch):
    script = (TOP / "action.yml").read_text().rpartition("run: |\n")[2]
    program = f'#!/bin/sh\nexec "{sys.executable}" -P -m workbench "$@"'
    project.write("../workbench/bin/workbench", program).chmod(0o755)
    inputs = {"FILES": "\n*.toml\n", "JUNIT": "a b.xml", "ALLOW_UNCLEAR": "true", "PULL_REQUEST": 7}
    for name, value in {**inputs, "RUNNER_TEMP": project.root.parent}.items():
        monkeypatch.setenv(name, str(value))
    ran = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=project.root)
    assert (ran.returncode, len(github.comments)) == (1, 1)
    assert (project.root / "a b.xml").exists()


@pytest.mark.skipif(not ACTIONLINT.exists(), reason="actionlint is not in .tools: see .ci/run")
def test_the_workflow_and_the_action_pass_actionlint(project):
    Repository(project)
    action = project.write("action.yml", (TOP / "action.yml").read_bytes()).read_text()
    workflow = (TOP / "sample_scenarios/gate/workflow.yml").read_text()
    project.write(".github/workflows/gate.yml", workflow.replace("OWNER/workbench@COMMIT", "./"))
    # actionlint reads only an action's inputs, so its steps are also checked as a workflow's.
    inputs = re.findall(r"^  ([\w-]+):\n    description", action, re.MULTILINE)
    head = "on:\n  workflow_call:\n    inputs:\n"
    head += "".join(f"      {name}: {{ type: string }}\n" for name in inputs)
    steps = indent(action.partition("using: composite\n")[2], "  ")
    job = f"jobs:\n  gate:\n    runs-on: ubuntu-latest\n{steps}"
    project.write(".github/workflows/steps.yml", head + job)
    ran = subprocess.run([ACTIONLINT], cwd=project.root, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
