"""What may make a result mislead, as a record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from workbench.common.next_steps import NextStep

# One for each cause. They are stored and printed in JSON, so none is renamed or removed.
DoubtKind = Literal[
    # In the scenario's files.
    "empty_prompt",
    "inherited_price",
    "taken_as_free",
    "template",
    "unused_key",
    "withheld_secret",
    # Known before a batch starts.
    "adoption_undone",
    "already_adopted",
    "case_without_runs",
    "few_rows",
    "fixed_seed",
    "graded_by_judge",
    "identical_arms",
    "many_rows",
    "new_account",
    "no_access",
    "not_isolated",
    "not_production",
    "only_no_worse",
    "resumed_unseen",
    "retest",
    "rows_left_out",
    "rows_pasted",
    "rule_on_thinking",
    "short_of_budget",
    "shown_before",
    "too_few_runs",
    "uncalibrated_judge",
    "unchecked_judge",
    "unpriced_gateway",
    # Shown by its runs.
    "billed_above_worst_case",
    "change_not_applied",
    "check_leans",
    "check_not_held",
    "check_worse",
    "checks_open",
    "commits_passed_over",
    "commits_skipped",
    "crashing_grader",
    "equal_requests",
    "file_rewritten",
    "gateway_bypassed",
    "halted",
    "hidden_by_replay",
    "unknown_usage",
    "identical_replies",
    "literal_rule",
    "lopsided_errors",
    "min_pass_missed",
    "min_pass_open",
    "nothing_reused",
    "other_form",
    "same_replies",
    "replay_unmatched",
    "saved_by_cutting",
    "stored_failures",
    "stored_passes",
    "thinking_dropped",
    "throttled",
    "tool_never_offered",
    "tool_only_replayed",
    "unlike_recording",
    "unlisted_code",
    "unusable_proposal",
    # About what is done with its result.
    "adoption_unnoticed",
    "blocks_resume",
    "many_tries",
    "measured_drop",
    "measured_gain",
    "not_as_good",
    "not_kept",
    "not_recorded",
    "only_in_tests",
    "other_edits_kept",
    "outside_folder",
    "shared_prompt",
    # A warning that an earlier release stored as a bare sentence.
    "earlier_release",
    # Today's rules would have asked more of a finding than an earlier release's did.
    "earlier_rules",
]
# Those that tell of harm which was shown, and not only left open.
HARM: tuple[DoubtKind, ...] = ("check_worse", "measured_drop")


@dataclass(frozen=True)
class Doubt:
    """A reason not to trust a result.

    It either voids a verdict or only qualifies it. `str` words it for the command line.
    """

    __pydantic_config__ = {"extra": "forbid", "strict": False}

    kind: DoubtKind
    text: str  # Without its next step.
    voids: bool = False
    case: str | None = None  # None if it is about the whole batch.
    next_step: NextStep | None = None
    # What the notebook and receipts say in place of a `text` that quotes a row or a program.
    to_commit: str | None = None

    def __str__(self) -> str:
        return f"{self.text} {self.next_step}" if self.next_step else self.text


def of_checks(doubts: Sequence[Doubt]) -> list[Doubt]:
    """Those about single checks or a required pass rate, which every headline carries."""
    kinds = ("check_worse", "check_not_held", "check_leans", "checks_open")
    return [each for each in doubts if each.kind in (*kinds, "min_pass_missed", "min_pass_open")]


def doubts_json(doubts: Sequence[Doubt]) -> dict[str, Any]:
    """The `doubts` and `warnings` of a command's JSON."""
    records = [{"kind": x.kind, "voids": x.voids, "case": x.case, "text": str(x)} for x in doubts]
    return {"doubts": records, "warnings": [str(each) for each in doubts]}
