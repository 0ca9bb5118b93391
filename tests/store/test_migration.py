"""A format-1 store with a batch of every kind works as it did in the release that wrote it.

`store.sql` is a dump of that store. `answers.json` holds what that release answered to each
command: its exit code, the files that it wrote, and its JSON without the sentences.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.released import only_keys_of
from workbench.store import locks
from workbench.store.formats import FORMAT
from workbench.tui.commands import offer
from workbench.tui.follower import Follower
from workbench.tui.snapshot import Pick

RELEASED = Path(__file__).parent.parent / "released/every-kind-1"
ANSWERS = json.loads((RELEASED / "answers.json").read_text())
# The release forgot a calibration's problems when it was regraded, and so passed it.
ANSWERS["regrade unsound.toml --batch B3"]["exit"] = 1
# Blame now chooses its runs better, and reaches the same answer with one baseline run fewer.
SEARCH = ANSWERS["resume B5 --budget-usd 1"]["json"]
SEARCH |= {"runs": 16, "cost_usd": 0.16}
SEARCH["arms"]["baseline"]["fail"] = 5
# With these, git gives the base the same hash that the stored gate has.
COMMITTER = {"NAME": "Test", "EMAIL": "test@example.com", "DATE": "2026-01-01T00:00:00Z"}
KILLED_HALF_WAY = """
import os, pathlib
from workbench.store import database, formats
columns = formats._columns_of_format_2
formats._columns_of_format_2 = lambda b: os.kill(os.getpid(), 9) if b["id"] == 5 else columns(b)
database.Store(pathlib.Path.cwd())
"""


@pytest.fixture
def database(project, monkeypatch):
    shutil.copytree(RELEASED, project.root, dirs_exist_ok=True)
    monkeypatch.setenv("PATH", f"{project.root}/bin:{os.defpath}")
    environment = {
        f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in COMMITTER.items()
    }
    project.write("live.md", "Never apologise.\n")
    for command in ("init -q -b main", "add live.md live.toml reply.sh", "commit -qm Base"):
        subprocess.run(["git", *command.split()], cwd=project.root, env=environment, check=True)
    shutil.copy(RELEASED / "live.md", project.root)
    file = project.write(".workbench/.gitignore", "*\n").with_name("store.sqlite")
    dump = (RELEASED / "store.sql").read_text().replace("/investigation", str(project.root))
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(dump)
    return file


def contents(database):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0], list(connection.iterdump())


def files_of(project):
    names = {file.relative_to(project.root) for file in project.root.rglob("*") if file.is_file()}
    beside_the_answer = (".git", ".gitattributes", ".workbench")
    return {str(name) for name in names if name.parts[0] not in beside_the_answer}


@pytest.mark.parametrize(("command", "then"), ANSWERS.items(), ids=ANSWERS)
def test_each_command_answers_as_the_release_did(project, database, command, then):
    before = files_of(project)
    ran = project.json(*command.split())
    wrote = sorted(files_of(project) - before)
    now = {"exit": ran.code, "wrote": wrote, "json": json.loads(ran.out or "null")}
    if then["json"] is None:  # The release printed nothing where there is now an `error`.
        assert list(now["json"]) == ["error"]
        now["json"] = None
    assert only_keys_of(then, now) == then, ran.err
    assert contents(database)[0] == FORMAT


def test_the_app_shows_every_batch(project, database):
    said = {
        1: "2/2",
        2: "better",
        3: "1 problem",
        4: "Confirmed",
        5: "cap",
        6: "worse",
        7: "better",
    }
    with closing(Follower(project.root)) as follower:
        for number, text in (said | {8: "resume"}).items():
            shown, _ = follower.look(Pick(batch=number), hurry=True)
            assert (shown.error, shown.batch.id) == ("", number)
            assert text in str(shown.evidence) + offer(shown)


@pytest.mark.parametrize("file", ["report.md", "report.html", "report.csv"])
def test_a_report_is_written(project, database, file):
    assert project.run("report", "--output", file).code == 0
    assert "no-apology" in (project.root / file).read_text()


def test_a_kill_during_the_migration_leaves_format_1_whole(project, database):
    before = contents(database)
    killed = subprocess.run([sys.executable, "-c", KILLED_HALF_WAY], cwd=project.root)
    assert (killed.returncode, contents(database)) == (-9, before)
    assert project.json("ledger").json["runs"] == 44


def test_a_store_that_an_older_batch_is_running_in_is_left_alone(project, database):
    before = contents(database)
    ((uid,),) = project.rows("SELECT uid FROM batch WHERE stop IS NULL")
    with locks.holding(database.parent, uid):
        ran = project.run("ledger")
    assert (ran.code, contents(database)) == (2, before)
    assert "in use by a batch of an older Workbench" in ran.err
    assert project.run("ledger").code == 0
