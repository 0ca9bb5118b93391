"""Arguments and file names that are not text, and what the command loads to show its help."""

import subprocess
import sys

import pytest

from tests.support.project import NO_BAD


def test_bytes_that_are_not_text_become_question_marks_in_the_notebook(project, server):
    typed = b"caf\xe9".decode(errors="surrogateescape")  # As Python reads an argument.
    server.answer = lambda _: "good"
    project.run("init", "--question", typed)
    project.run("add", typed, "--scenario", project.scenario("runs = 1"))
    project.run("measure", "s.toml")
    project.run("note", "H1", typed)
    project.run("label", "R1", "good", "--note", typed)
    project.run("set-aside", "H1", "--reason", typed)
    assert (project.root / "notebook.toml").read_text().count('"caf?"') == 5


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name.")
def test_a_file_whose_name_is_not_text_does_not_cost_the_finding(project, server):
    project.write(b"fixture/caf\xe9".decode(errors="surrogateescape"), "Milk.")
    server.answer = lambda _: "bad"
    project.run("init")
    project.run(
        "add", "It is bad.", "--scenario", project.scenario(cases=NO_BAD + "fixture = 'fixture'")
    )
    assert project.run("test", "H1").code == 0
    assert "fixture/caf?" in (project.root / "notebook.toml").read_text()


def test_help_loads_no_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "workbench", "--help"]
    timings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in timings.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"scipy", "numpy", "pydantic", "httpx", "textual"}
