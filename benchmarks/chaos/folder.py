"""An investigation in a git repository, and the things that a person may do to its files.

Every script prints which version of itself ran, so the store shows what each run and each grade
really rested on.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from benchmarks.chaos.promises import require
from tests.support.server import PRICE

RUNS = 30  # Per arm.
RUN_USD = Decimal("0.01")
_SCENARIO = """{id}budget_usd = {cap}
rule = "contracts"
runs = {runs}
concurrency = 3
system = ["prompt.md"]

[baseline]
model = "m"
base_url = "{url}"
max_tokens = 10
{price}

[proposed]
runner = "command"
command = 'echo >> {bill}; sh "$WORKBENCH_SCENARIO_DIR/reply.sh"'
files = ["reply.sh"]
fixture = "job"
max_run_usd = {run_usd}

[[case]]
name = "clean"
kind = "target"
prompt = "Write."
graders = [
  {{ command = 'sh "$WORKBENCH_SCENARIO_DIR/check.sh"', files = ["check.sh"] }},
  {{ command = 'sh "$WORKBENCH_SCENARIO_DIR/unlisted.sh"' }},
]
"""
_NOTEBOOK = 'format = 1\n\n[[hypothesis]]\nid = "H1"\nclaim = "{}"\nscenario = "s.toml"\n'
VERSIONED = {
    "reply.sh": 'sleep 0.06; echo "good reply.sh={} $(cat word) $(cat "$WORKBENCH_SYSTEM")"\n',
    "job/word": "job/word={}\n",
    "prompt.md": "prompt.md={}\n",
    "check.sh": "echo check.sh={}; grep -q good\n",
    "unlisted.sh": "echo unlisted.sh={}\n",
}
_GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]


class Folder:
    """Each fault is a context manager, which undoes it."""

    def __init__(self, parent: Path, url: str, cap: Decimal) -> None:
        self.path, self.bill, self.cap = parent / "investigation", parent / "bill", cap
        self._url = url
        (self.path / "job").mkdir(parents=True)
        self.bill.touch()
        self.write_scenario(cap)
        self._git("init", "--initial-branch=other")
        self._commit_version(2, "Something else")
        self._git("switch", "--create", "main")
        self._commit_version(1, "The command is better")

    def write_scenario(self, cap: Decimal, id_: str = "") -> None:
        values = {"runs": RUNS, "price": PRICE, "run_usd": RUN_USD, "bill": self.bill}
        text = _SCENARIO.format(id=id_, cap=cap, url=self._url, **values)
        (self.path / "draft").write_text(text)
        (self.path / "draft").replace(self.path / "s.toml")

    def notebook_of_other_branch(self) -> str:
        return self._git("show", "other:notebook.toml").stdout

    @contextmanager
    def edited(self, name: str) -> Iterator[None]:
        self._write(name, 3)
        yield
        self._write(name, 1)

    @contextmanager
    def moved_aside(self, name: str) -> Iterator[None]:
        aside = (self.path / name).rename(self.path / "aside")
        yield
        aside.rename(self.path / name)

    @contextmanager
    def touched(self, name: str) -> Iterator[None]:
        (self.path / name).touch()
        yield

    @contextmanager
    def with_scenario(self, cap: Decimal, id_: str = "") -> Iterator[None]:
        self.write_scenario(cap, id_)
        yield
        self.write_scenario(self.cap)

    @contextmanager
    def renamed(self) -> Iterator[None]:
        old, self.path = self.path, self.path.rename(self.path.with_name("renamed"))
        yield
        require(not old.exists(), "an old path was made anew")
        self.path = self.path.rename(old)

    @contextmanager
    def on_other_branch(self) -> Iterator[None]:
        self._switch("other")
        yield
        self._switch("main")

    @contextmanager
    def notebook_stashed(self) -> Iterator[None]:
        self._git("rm", "--cached", "--force", "--ignore-unmatch", "notebook.toml")
        self._git("commit", "--allow-empty", "--message=Untrack the notebook")
        self._git("stash", "push", "--include-untracked", "notebook.toml")
        yield
        self._git("stash", "pop", check=False)  # It refuses if a finding was being written.
        self._git("stash", "clear")

    def _switch(self, branch: str) -> None:
        """Git refuses if the batch writes a finding just after the commit. Then it tries again."""
        for last_try in (False, True):
            self._git("add", "notebook.toml", "s.toml")
            self._git("commit", "--allow-empty", "--message=Keep the findings")
            if self._git("switch", branch, check=last_try).returncode == 0:
                return

    def _commit_version(self, version: int, claim: str) -> None:
        for name in VERSIONED:
            self._write(name, version)
        (self.path / "notebook.toml").write_text(_NOTEBOOK.format(claim))
        self._git("add", "--all")
        self._git("commit", "--message=Start")

    def _write(self, name: str, version: int) -> None:
        (self.path / name).write_text(VERSIONED[name].format(version))

    def _git(self, *arguments: str, check: bool = True) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            [*_GIT, *arguments],
            cwd=self.path,
            env={"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"},
            capture_output=True,
            text=True,
            check=check,
        )
