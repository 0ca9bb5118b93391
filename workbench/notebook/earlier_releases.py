"""Brings the findings that earlier releases wrote to today's form, as the notebook is read."""

from typing import Any

from workbench.common.fingerprints import Fingerprint


def adapt(notebook: dict[str, Any]) -> None:
    """Changes the parsed tables in place. What is malformed is left for validation to refuse."""
    for finding in _tables(notebook.get("finding")):
        cases, totals = _tables(finding.get("cases")), _tables(finding.get("totals"))
        _make_doubts(finding)
        _name_groups(cases, totals)
        _name_questions(finding, cases + totals)
        _reword_one_arm(finding, cases)


def question_by_name(fingerprint: Fingerprint, case: str) -> str:
    """The question of a case whose finding named none. A retest looks for this one too."""
    return f"{fingerprint.runs} {case}"


def _tables(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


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
