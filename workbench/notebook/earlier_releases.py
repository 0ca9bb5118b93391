"""Brings the findings that earlier releases wrote to today's form, as the notebook is read."""

import re
from typing import Any

from workbench.common.fingerprints import Fingerprint
from workbench.wire.parts import objects_in

# What a summary said beyond what was shown: the size of a change, and the inputs that it holds for.
_SAID_TOO_MUCH = {
    r"passes (rose|fell) from \d+% to \d+% on": r"passes \1 on",
    r"passes went from \d+% to \d+% on": "passes were compared on",
    r"(the typical \w+ was) [^(;]+? ((?:over|on) [^(]+) \(([^)]+)\), and the mean went from "
    r"[^,;]+?(?=[,;]|\.(?: |$))": r"\1 \3 \2",
    r"(the mean score) went from \S+ to \S+ ": r"\1 was compared ",
    r"That holds for inputs like these": "That holds only for these rows",
}


def adapt(notebook: dict[str, Any]) -> None:
    """Changes the parsed tables in place. What is malformed is left for validation to refuse."""
    for finding in objects_in(notebook.get("finding")):
        cases, totals = objects_in(finding.get("cases")), objects_in(finding.get("totals"))
        _make_doubts(finding)
        _name_groups(cases, totals)
        _name_questions(finding, cases + totals)
        _reword_one_arm(finding, cases)
        _say_no_more_than_was_shown(finding)
        _mark_full_runs(finding, cases + totals)
    _doubt_unconfirmed_wins(objects_in(notebook.get("finding")))


def question_by_name(fingerprint: Fingerprint, case: str) -> str:
    """The question of a case whose finding named none. A retest looks for this one too."""
    return f"{fingerprint.runs} {case}"


def _make_doubts(finding: dict[str, Any]) -> None:
    if isinstance(finding.get("warnings"), list) and "doubts" not in finding:
        texts = finding.pop("warnings")
        finding["doubts"] = [{"kind": "earlier_release", "text": text} for text in texts]


def _name_groups(cases: list[dict[str, Any]], totals: list[dict[str, Any]]) -> None:
    """Only its name, "file/row", showed which `cases_file` a row came from."""
    for total in totals:
        for case in cases:
            if str(case.get("name")).startswith(f"{total.get('name')}/"):
                case.setdefault("group", total.get("name"))


def _name_questions(finding: dict[str, Any], cases: list[dict[str, Any]]) -> None:
    for case in cases:
        if "proposed" in case and "question" not in case:
            fingerprint = Fingerprint.from_stored(str(finding.get("fingerprint")))
            case["question"] = question_by_name(fingerprint, str(case.get("name")))


def _doubt_unconfirmed_wins(findings: list[dict[str, Any]]) -> None:
    """A win after other tries was supported as it stood, where today it is confirmed first."""
    tests = [(each, claims) for each in findings if (claims := _uncounted_claims(each))]
    for at, (finding, claims) in enumerate(tests):
        if finding.get("status") != "supported":
            continue
        arms, race = finding.get("fingerprint"), finding.get("race")
        others = [
            each
            for each, its in tests[:at]
            if its & claims
            and each.get("fingerprint") != arms
            and not (race and each.get("race") == race)
        ]
        again = (x for x in findings if x.get("uid") != finding.get("uid"))
        confirmed = any(
            (x.get("status"), x.get("fingerprint")) == ("supported", arms) for x in again
        )
        if others and not confirmed and isinstance(finding.setdefault("doubts", []), list):
            text = (
                "Other changes were tried on these cases first, so luck may explain this win. "
                "Today's rules would have confirmed it on fresh runs. Test it again."
            )
            finding["doubts"].append({"kind": "many_tries", "text": text})


def _uncounted_claims(finding: dict[str, Any]) -> set[str]:
    """The cases on which a test looked for a gain, if it was made before tries were counted."""
    cases = objects_in(finding.get("cases")) if finding.get("status") else []
    claims = [case for case in cases if "proposed" in case and case.get("kind") != "regression"]
    return {str(case.get("name")) for case in claims if "contest" not in case}


def _say_no_more_than_was_shown(finding: dict[str, Any]) -> None:
    if "rules" not in finding and isinstance(finding.get("summary"), str):
        for said, shown in _SAID_TOO_MUCH.items():
            finding["summary"] = re.sub(said, shown, finding["summary"])


def _mark_full_runs(finding: dict[str, Any], cases: list[dict[str, Any]]) -> None:
    """Only its last words showed that a comparison had a fixed number of runs."""
    if "rules" not in finding and str(finding.get("why_stopped")).endswith("as planned."):
        for case in (case for case in cases if "proposed" in case):
            case.setdefault("ran_in_full", True)


def _reword_one_arm(finding: dict[str, Any], cases: list[dict[str, Any]]) -> None:
    """A summary about a defect opened with the bare status, as if it were about a fix."""
    if not isinstance(finding.get("summary"), str) or any("proposed" in case for case in cases):
        return
    opening, _, rest = finding["summary"].partition(":")
    verdicts = [case.get("verdict") for case in cases if case.get("kind") == "target"]
    if opening == "Supported" and "reproduced" in verdicts:
        finding["summary"] = f"Reproduced:{rest}"
    elif opening == "Eliminated" and verdicts and all(x == "not_reproduced" for x in verdicts):
        finding["summary"] = f"Not seen:{rest}"
