"""Names a grade's stored checks: each field of a `fields` grader, and each other grader."""

import json
from collections import Counter
from typing import Any, get_args

from workbench.evidence.design import Metric

# Each check's name, and whether it passed.
Passes = tuple[tuple[str, bool], ...]
_MEASURED = set(get_args(Metric)) - {"score"}


def by_name(checks: str, value: float | None) -> dict[str, dict[str, Any]]:
    """Reads a grade's columns of these names. A name that is used twice gets a number."""
    graders = json.loads(checks)
    if value is not None and graders and graders[-1]["grader"] in _MEASURED:
        graders.pop()  # It only records the metric, and cannot fail.
    named, times = {}, Counter[str]()
    for check in (part for each in graders for part in each.get("parts") or [each]):
        times[name := check["grader"]] += 1
        named[name if times[name] == 1 else f"{name} ({times[name]})"] = check
    return named


def passes_column(checks: str, value: float | None) -> str:
    """A grade's `passes`. It is empty for a lone grader, whose rate is the case's own."""
    graders = json.loads(checks)
    has_fields = any(each.get("parts") for each in graders)
    if len(graders) == 1 and not has_fields:
        return "{}"
    passes = {name: each["outcome"] == "pass" for name, each in by_name(checks, value).items()}
    return json.dumps(passes if has_fields or len(passes) > 1 else {})
