"""What the gate asks of a repository's remote: large files, and the address of GitHub's API."""

import os
import shutil

import pytest

from tests.support.github import CASES, KEYS, Repository
from tests.support.project import Project
from tests.support.server import json_answer
from workbench.common.errors import InputError
from workbench.procedures.gate.github import Origin

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9\n"


@pytest.mark.parametrize(
    ("remote", "api"),
    [
        ("https://me:pw@github.com/acme/prompts.git", "https://api.github.com"),
        ("git@github.com-work:acme/prompts", "https://api.github.com"),
        ("ssh://git@ssh.github.com:443/acme/prompts.git", "https://api.github.com"),
        ("git@git.example.com:acme/prompts.git", "https://git.example.com/api/v3"),
        ("ssh://git@git.example.com:22/acme/prompts", "https://git.example.com/api/v3"),
        ("https://git.example.com:8443/acme/prompts/", "https://git.example.com:8443/api/v3"),
        ("https://github.com.example/acme/prompts", "https://github.com.example/api/v3"),
        ("https://acme.ghe.com/acme/prompts", "https://api.acme.ghe.com"),
    ],
)
def test_the_api_is_that_of_the_origins_host(remote, api):
    origin = Origin.parse(remote)
    assert (origin.repository, origin.api_url()) == ("acme/prompts", api)


@pytest.mark.parametrize("remote", ["work:acme/prompts", "https://gitlab.com/acme/prompts"])
def test_an_origin_that_names_no_github_is_refused(remote):
    with pytest.raises(InputError, match="GITHUB_API_URL"):
        Origin.parse(remote).api_url()


def test_the_token_goes_to_an_enterprise_origin(project, server, monkeypatch):
    Repository(project).git("remote", "add", "origin", f"{server.origin}/acme/prompts.git")
    server.answer = lambda _: json_answer({"message": "Not Found"}, 404)
    monkeypatch.setenv("GITHUB_TOKEN", "token-of-a-test")
    assert project.run("gate", "s.toml", "--pr", "7").code == 2
    (sent,) = server.received
    assert sent.path == "/api/v3/repos/acme/prompts/pulls/7"
    assert sent.headers["authorization"] == "Bearer token-of-a-test"


def test_a_pointer_is_never_sent_as_a_prompt(project):
    project.scenario("runs = 1")
    project.write("base.md", POINTER)
    ran = project.run("measure", "s.toml")
    assert ran.code == 2 and "base.md is only a Git LFS pointer" in ran.err


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_only_the_large_files_that_the_scenario_needs_are_fetched(
    project, server, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    graded = CASES.replace('"Greet."', '"{{x}}"\ncases_file = "rows.csv"').replace(
        "}]", "}, { command = 'grep -q brief brief.bin' }]"
    )
    remote = Repository(project, KEYS.replace("12", "1") + 'fixture = "job"', graded)
    remote.git("lfs", "install", "--local")
    remote.git("lfs", "track", "*.bin", "*.csv")
    for name, text in {"rows.csv": "x\nGreet.", "job/brief.bin": "brief", "film.bin": "9"}.items():
        project.write(name, text)
    base = remote.commit()
    project.write("base.md", "You write well.")
    remote.commit()
    kept = project.root / ".git/lfs/objects"
    objects = {file.read_text(): file for file in kept.rglob("*") if file.is_file()}
    objects["9"].unlink()  # So fetching it would fail.
    clone = tmp_path / "clone"
    remote.git("clone", "--quiet", project.root.as_uri(), clone)
    remote.git("-C", clone, "lfs", "install", "--local")
    gate = ("gate", "s.toml", "--base", base, "--head", "HEAD")

    hidden = objects["brief"].rename(tmp_path / "hidden")
    ran = Project(clone, server).run(*gate)
    assert (ran.code, server.received) == (2, []) and "needs job/brief.bin" in ran.err
    hidden.rename(objects["brief"])
    assert Project(clone, server).json(*gate).counts() == [1, 0, 0, 0]
    assert server.received[0].prompt == "Greet."
    assert remote.git("-C", clone, "status", "--porcelain") == ""
