"""What a release stored opens in every later one. `store.sql` is a dump of its database."""

import json
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.released import only_keys_of
from workbench.common.doubts import Doubt
from workbench.store import batches
from workbench.store.database import Store
from workbench.store.grades import fired_in

RELEASED = Path(__file__).parent / "released"
# A race on a dataset, a metric, a conversation's steps, a label and an adoption, in format 2.
EVERY_KIND = RELEASED / "every-kind-2"
# Formats 1 and 2 stored warnings, and the rules that fired, as sentences.
WITH_SENTENCES = sorted(RELEASED.glob("*-[12]"))
ANSWERS = json.loads((EVERY_KIND / "answers.json").read_text())


def restore(project, folder):
    shutil.copytree(folder, project.root, dirs_exist_ok=True)
    (project.root / ".workbench").mkdir()
    with closing(sqlite3.connect(project.root / ".workbench/store.sqlite")) as database:
        database.executescript((folder / "store.sql").read_text())


@pytest.mark.parametrize(
    "folder", sorted(RELEASED.glob("format-*")), ids=lambda folder: folder.name
)
def test_a_released_investigation_keeps_its_finding_and_ledger_and_resumes(project, folder):
    restore(project, folder)
    (hypothesis,) = project.json("notebook").json["hypotheses"]
    assert (hypothesis["status"], hypothesis["stale"]) == ("supported", False)
    (account,) = project.json("ledger").json["scenarios"]
    assert (account["cap_usd"], account["cost_usd"], account["runs"]) == (0.13, 0.13, 13)
    assert project.json("regrade", "guard.toml", "--batch", "B1").verdicts == ["better"]
    assert project.json("topup", "guard.toml", 1, "--resume").counts() == [0, 10, 0, 0]
    assert project.json("ledger").json["runs"] == 10 + hypothesis["runs"]


def test_a_released_measurement_of_the_proposed_arm_keeps_its_true_name(project):
    restore(project, RELEASED / "every-kind-1")
    with closing(Store(project.root)) as store:
        arms = [batches.get(store, number).design.true_arm("baseline") for number in (1, 2, 8)]
    assert arms == ["proposed", "baseline", "baseline"]


def test_every_kind_of_result_in_format_2_reads_as_it_did(project):
    restore(project, EVERY_KIND)
    now = {command: project.json(*command.split()).json for command in ANSWERS}
    # That release took one pass over any rows to speak for new inputs. Their batch no longer does.
    then = json.dumps(ANSWERS).replace('"only_these_rows": false', '"only_these_rows": true')
    then = json.loads(then, object_hook=without_its_wording)
    assert only_keys_of(then, json.loads(json.dumps(now), object_hook=without_its_wording)) == then
    assert [each["summary"] for each in now["notebook"]["hypotheses"][::2]] == [
        "Supported: passes rose on 7 of 20 rows (a gain of 7 to 100 points): 7 rows got better and "
        "0 worse. That holds only for these rows.",
        "Supported: the typical length was 2% to 53% lower over 9 pairs of runs.",
    ]


def without_its_wording(table):
    """Without the summary, and the doubt that today's rules add."""
    if "warnings" in table:
        table["warnings"] = [x for x in table["warnings"] if not x.startswith("Today's rules")]
    return {key: value for key, value in table.items() if key != "summary"}


@pytest.mark.parametrize("folder", WITH_SENTENCES, ids=lambda folder: folder.name)
def test_a_stored_warning_becomes_a_doubt_with_the_same_words(project, folder):
    restore(project, folder)
    table = "batch" if folder.name.endswith("1") else "batch_record"
    stored = [
        json.loads(row[0]) for row in project.rows(f"SELECT result FROM {table} ORDER BY rowid")
    ]
    with closing(Store(project.root)) as store:
        results = [batch.result for batch in batches.select(store)]
    assert any(result.doubts for result in results)
    for then, now in zip(stored, results, strict=True):
        assert now.doubts == [Doubt("earlier_release", text) for text in then.get("warnings", [])]
        assert now.why_stopped == then.get("why_stopped", "")


def test_the_warnings_of_a_released_finding_are_doubts_and_its_file_is_unchanged(project):
    shutil.copytree(RELEASED / "format-2", project.root, dirs_exist_ok=True)
    written = (project.root / "notebook.toml").read_text()
    texts = tomllib.loads(written)["finding"][0]["warnings"]
    (hypothesis,) = project.json("notebook").json["hypotheses"]
    assert hypothesis["warnings"] == texts
    assert hypothesis["doubts"] == [
        {"kind": "earlier_release", "voids": False, "case": None, "text": text} for text in texts
    ]
    assert project.run("note", "H1", "Read.").code == 0
    assert (project.root / "notebook.toml").read_text().startswith(written)


@pytest.mark.parametrize("folder", WITH_SENTENCES, ids=lambda folder: folder.name)
def test_the_rules_that_fired_keep_their_names(project, folder):
    restore(project, folder)
    query = "SELECT fired FROM grade ORDER BY id"
    then = [json.loads(fired) for (fired,) in project.rows(query)]
    Store(project.root).close()
    assert any(then)
    assert [list(map(str, fired_in(fired))) for (fired,) in project.rows(query)] == then
