"""Kills a search for a fix at random moments of each stage, while its server misbehaves.

What `kills.py` checks of any batch must hold. Besides, no candidate may be lost or proposed anew,
no held-back row may be sent before the confirmation, and the search must end with one hypothesis.
"""

import json
import re
import sqlite3
from contextlib import closing
from decimal import Decimal

from benchmarks.chaos.kills import Trial
from benchmarks.chaos.promises import Broken, require
from tests.support.server import PRICE, Received
from workbench.investigation.state import read_investigation
from workbench.scenario.loading.load import load_scenario

_ROWS, _RUNS, _MOST_RESUMES = 48, 130, 40
_SCENARIO = """budget_usd = {cap}
model = "m"
base_url = "{url}"
system = ["prompt.md"]
max_tokens = 20
timeout_s = 1
{price}

[improve]
model = "writer"
base_url = "{url}"
max_tokens = 20
timeout_s = 1
{price}

[[case]]
name = "rows"
dataset = "rows.csv"
hold_back = 0.7
prompt = "{{{{text}}}}"
graders = [{{ not_contains = "bad" }}]
"""


class SearchTrial(Trial):
    command = ("improve", "s.toml", "--runs", str(_RUNS))
    most_calls = 45
    caps = ("2.20", "5")

    def _write_files(self) -> None:
        text = _SCENARIO.format(cap=self._cap, url=self.server.url, price=PRICE)
        (self._folder / "s.toml").write_text(text)
        (self._folder / "prompt.md").write_text("You answer.\n")
        rows = "".join(f"Row {number}.\n" for number in range(_ROWS))
        (self._folder / "rows.csv").write_text("text\n" + rows)
        cases = load_scenario(self._folder / "s.toml").cases
        self._held_back = {case.row.text for case in cases if case.row and case.held_back}
        self._candidates: list[object] = []

    def _text(self, received: Received) -> str:
        if received.body["model"] == "writer":
            edit = {"claim": "It helps", "prompt": 1, "old": "", "new": f"FIX {received.number}"}
            return json.dumps({"edits": [edit]})
        is_good = "FIX" in received.system or self._answers.random() < 0.2
        return f"{'good' if is_good else 'bad'} {received.number}"

    def _check(self) -> None:
        self._check_what_was_paid()
        with closing(sqlite3.connect(self._folder / ".workbench/store.sqlite")) as store:
            details, design = store.execute("SELECT details, design FROM batch_record").fetchone()
            (repeated,) = store.execute(
                "SELECT count(*) FROM (SELECT 1 FROM run WHERE state IN ('replied', 'graded') "
                "GROUP BY arm, input, place HAVING count(*) > 1)"
            ).fetchone()
        require(not repeated, "a place was run twice")
        candidates, before = json.loads(details).get("candidates", []), self._candidates
        require(candidates[: len(before)] == before, "a candidate was lost or changed")
        self._candidates = candidates
        is_confirming = len(json.loads(design)["arms"]) > 1
        for received in self.server.received:
            rows = re.findall(r"Row \d+\.", str(received.body["messages"]))
            is_input = is_confirming and received.body["model"] != "writer"
            early = rows[:-1] if is_input else rows
            require(self._held_back.isdisjoint(early), "a held-back row was seen")

    def finish(self) -> None:
        for _ in range(_MOST_RESUMES):
            (batch,) = read_investigation(self._folder).batches
            if not batch.unfinished:
                break
            if batch.stop == "budget":
                self._cap += Decimal(5)
                self._command("topup", "s.toml", "5").wait()
            self._start().wait()
            self._check()
        else:
            raise Broken("resume never finished")
        kept = [each.status for each in read_investigation(self._folder).standings]
        # A fault may take the model's one call, or leave the confirmation open.
        expected = [["supported"]] if batch.hypothesis else [[], ["open"]]
        require(kept in expected, f"it ended with the hypotheses {kept}")
        self.outcome = "confirmed" if batch.hypothesis else "not confirmed"
