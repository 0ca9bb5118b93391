"""What a release stored opens in every later one. `store.sql` is a dump of its database."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

RELEASED = sorted((Path(__file__).parent / "released").glob("format-*"))


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_released_investigation_keeps_its_finding_and_ledger_and_resumes(project, folder):
    shutil.copytree(folder, project.root, dirs_exist_ok=True)
    (project.root / ".workbench").mkdir()
    with closing(sqlite3.connect(project.root / ".workbench/store.sqlite")) as database:
        database.executescript((folder / "store.sql").read_text())

    (hypothesis,) = project.json("notebook").json["hypotheses"]
    assert (hypothesis["status"], hypothesis["stale"]) == ("supported", False)
    (account,) = project.json("ledger").json["scenarios"]
    assert (account["cap_usd"], account["cost_usd"], account["runs"]) == (0.13, 0.13, 13)
    assert project.json("regrade", "guard.toml", "--batch", "B1").verdicts == ["better"]
    assert project.json("topup", "guard.toml", 1, "--resume").counts() == [0, 10, 0, 0]
    assert project.json("ledger").json["runs"] == 10 + hypothesis["runs"]
