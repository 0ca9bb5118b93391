"""A case's checks as a table, and one failed check in words."""

from workbench.common.text import count, one_line
from workbench.evidence.figures import Count
from workbench.pages.parts import Part, Rows, Toned
from workbench.procedures.cases import CaseResult
from workbench.procedures.phrases import percent
from workbench.store.runs import Check

MOST_CHECKS = 12
_NAME_CHARS, _VALUE_CHARS, _DETAIL_CHARS = 40, 60, 140


def check_parts(case: CaseResult, most: int = MOST_CHECKS) -> list[Part]:
    """Each check's passes, the worst first. After an early stop there are no rates."""
    if not (checks := list(case.checks.items())):
        return []
    arms = tuple(case.arms) if len(case.arms) > 1 else ("passed",)
    rows = [
        (one_line(name, _NAME_CHARS), *(check_figure(x, case.size_known) for x in its.values()))
        for name, its in checks[:most]
    ]
    parts: list[Part] = [Rows(("check", *arms), rows)]
    if len(checks) > most:
        more = count(len(checks) - most, "more check")
        parts.append(Toned(f"Left out: {more}, which did no worse.", "quiet"))
    return parts


def check_figure(counted: Count, as_rate: bool) -> str:
    passed = "{:,}/{:,}".format(*counted)
    return f"{percent(counted)} ({passed})" if as_rate and counted[1] else passed


def failure_said(check: Check) -> str:
    """Such as "expected 12.5, given 1250". A check that expects no one value gives its reason."""
    if check.expected is None:
        return one_line(check.detail, _DETAIL_CHARS) or "failed"
    given = "nothing" if check.given is None else one_line(check.given, _VALUE_CHARS) or '""'
    return f"expected {one_line(check.expected, _VALUE_CHARS)}, given {given}"
