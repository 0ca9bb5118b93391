"""The gate's result as JSON: a batch's, and what was compared."""

from workbench.common.errors import Exit
from workbench.common.money import Spend
from workbench.procedures.gate.change import Change
from workbench.procedures.gate.result import UNCHANGED, headline
from workbench.report.as_json import Json, batch_json, spend_json
from workbench.report.gate_pages import GateReport


def gate_json(gate: GateReport) -> Json:
    change = gate.change
    batch = batch_json(gate.result, gate.breakdowns) if gate.result else _no_batch(change)
    for case in batch["cases"]:
        for name, reply in gate.replies.get(case["name"], {}).items():
            case[f"{name}_reply"] = reply.text
    return batch | {
        "summary": headline([gate]),
        "file": change.file,
        "base": change.base,
        "head": change.head,
        "pull_request": change.pull_request,
        "changed": bool(gate.result),
        "passed": gate.exit == Exit.DONE,
        "notes": change.notes,
        "diff": "\n".join(line for line, _ in change.difference),
    }


def _no_batch(change: Change) -> Json:
    return {
        "batch": None,
        "scenario": change.scenario,
        "stop": "finished",
        **spend_json(Spend()),
        "why_stopped": UNCHANGED,
        "exploratory": False,
        "doubts": [],
        "warnings": [],
        "cases": [],
        "totals": [],
        "broad_drop": False,
    }
