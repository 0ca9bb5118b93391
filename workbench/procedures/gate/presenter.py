"""How the gate is told: one report on all its files, which is also published."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from workbench.common.doubts import Doubt
from workbench.common.errors import Exit
from workbench.common.money import Spend
from workbench.common.next_steps import NextStep
from workbench.evidence.design import PROPOSED
from workbench.pages.parts import Part, Toned
from workbench.procedures.gate.page import TONES, gate_parts
from workbench.procedures.gate.publishing import publish
from workbench.procedures.gate.result import (
    GatedFile,
    GateResult,
    gate_exit,
    gated_file,
    headline,
    taken_together,
    why_nothing_ran,
)
from workbench.procedures.gate.sides import Change
from workbench.procedures.presenting.as_json import (
    Json,
    batch_json,
    cases_json,
    one_or_all,
    spend_json,
)
from workbench.procedures.presenting.panel import READ_THE_RUNS, Offers
from workbench.procedures.presenting.presenter import Presenter, Printout
from workbench.scenario.difference import untoned


class GatePresenter(Presenter):
    result: GateResult

    @classmethod
    def printout(cls, presenters: Sequence[Presenter], *, regraded: bool) -> Printout:
        gates = cast(Sequence[GatePresenter], presenters)
        return GatePrintout(taken_together([gated_file(x.store, x.result, x.asked) for x in gates]))

    def closing(self) -> list[Toned]:
        return []  # Its notes are about the change, and its own report has them.

    def headline(self) -> Toned:
        return Toned(self.result.headline(), TONES.get(self.result.exit, "unclear"))

    def doubts_in_headline(self) -> list[Doubt]:
        return self.result.doubts_in_headline()

    def notes(self) -> list[Toned]:
        return [Toned(note, "unclear") for note in self.result.change.notes]

    def offers(self) -> Offers:
        change, step = self.result.change, READ_THE_RUNS
        if worse := tuple(case.name for case in self.result.cases if case.verdict == "worse"):
            step = NextStep.to("blame", "find the line to blame")
        elif change.pull_request:
            step = NextStep.to("merge", "review it for merging")
        return replace(
            super().offers(),
            next_step=step,
            worse=worse,
            difference=change.difference,
            pull_request=change.pull_request,
        )


@dataclass(frozen=True)
class GatePrintout(Printout):
    files: Sequence[GatedFile]

    def parts(self) -> Iterator[Part]:
        return gate_parts(self.files)

    def json(self) -> Json | list[Json]:
        by_file: dict[str, list[GatedFile]] = {}
        for each in self.files:
            by_file.setdefault(each.change.file, []).append(each)
        return one_or_all(list(map(_json_of_file, by_file.values())))

    @property
    def exit(self) -> Exit:
        return gate_exit(self.files)

    def publish(self) -> list[str]:
        return publish(self.files)


def _json_of_file(arms: list[GatedFile]) -> Json:
    """One file's JSON. It is that of its worse arm, so `passed` is true only if both passed."""
    worst, *other = sorted(arms, key=lambda each: each.exit != gate_exit(arms))
    return _json(worst) | {"other_arm": _json(other[0]) if other else None}


def _json(gate: GatedFile) -> Json:
    change, result = gate.change, gate.result
    batch = (
        batch_json(result) | cases_json(result, gate.breakdowns) if result else _no_batch(change)
    )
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
        "untested": change.untested,
        "same_as": change.same_as,
        "arm": change.arm or (PROPOSED if change.arms > 1 else None),
        "diff": untoned(change.difference),
    }


def _no_batch(change: Change) -> Json:
    return {
        "batch": None,
        "scenario": change.scenario,
        "stop": "finished",
        **spend_json(Spend()),
        "why_stopped": why_nothing_ran([change]),
        "exploratory": False,
        "doubts": [],
        "warnings": [],
        "cases": [],
        "totals": [],
        "broad_drop": False,
    }
