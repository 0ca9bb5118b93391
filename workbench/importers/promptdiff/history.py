"""promptdiff's NDJSON report: a history of comparisons, with a line per case."""

import hashlib
import json
from pathlib import Path

from workbench.common.text import words
from workbench.evidence.design import ArmName
from workbench.procedures.cases import CaseResult
from workbench.procedures.result import BatchResult
from workbench.procedures.sentences import EXPLORATORY, case_sentence
from workbench.receipts.write import Json, arm_json, ended_at, sha256, skill_files
from workbench.scenario.model import Case, Scenario


class NdjsonReport:
    """Appends batches to the report. Make it before the runs, since it hashes the skills then."""

    def __init__(self, scenario: Scenario, title: str) -> None:
        self._scenario, self._title = scenario, title or scenario.id
        self._cases = {case.name: case for case in scenario.cases}
        self._installed = {
            name: "".join(map(sha256, skill_files(arm.settings)))
            for name, arm in scenario.arms.items()
            if arm.settings.installs_skills
        }

    def append(self, result: BatchResult, file: Path) -> None:
        lines = "".join(json.dumps(self._line(result, case)) + "\n" for case in result.cases)
        file.parent.mkdir(parents=True, exist_ok=True)
        # An editor may have saved it without its last line end.
        unended = file.is_file() and file.read_bytes()[-1:] not in (b"", b"\n")
        with file.open("a") as stream:
            stream.write(f"\n{lines}" if unended else lines)

    def _line(self, result: BatchResult, case: CaseResult) -> Json:
        batch = result.batch
        arms = {arm: arm_json(case.arms[arm]) | self._model(arm) for arm in case.arms}
        before, after = (each["passRate"] for each in arms.values())
        faults = _faults(result, case)
        return {
            "ts": ended_at(batch),
            "comparison": self._title,
            "scenario": case.name,
            "kind": case.design.kind,
            **{str(arm): each for arm, each in arms.items()},
            "deltaPassRate": None if None in (before, after) else round(after - before, 10),
            "samplingP": case.fisher_p,
            "failedAssertions": faults,
            "passed": not faults,
            "promptSha256": {arm: self._prompt(arm, self._cases[case.name]) for arm in arms},
            "batch": batch.name,
        }

    def _model(self, arm: ArmName) -> Json:
        settings = self._scenario.arms[arm].settings
        runner = "claude-p" if settings.runner == "claude" else settings.runner
        return {"model": settings.model, "runner": runner}

    def _prompt(self, arm: ArmName, case: Case) -> str:
        sent = self._scenario.request(arm, case).system + self._installed.get(arm, "")
        return hashlib.sha256(sent.encode()).hexdigest()


def _faults(result: BatchResult, case: CaseResult) -> list[str]:
    """Why the case did not pass. Having no answer is not passing."""
    informs = case.design.kind == "compare" and case.decision.verdict
    if informs or result.ruling.marks[case.name].state == "pass":
        return []
    if case.verdict in ("better", "held"):
        return [EXPLORATORY]
    return [f"{words(case.verdict or 'unclear')}: {case_sentence(result.batch, case)}"]
