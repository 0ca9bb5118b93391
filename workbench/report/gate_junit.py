"""The gate's result as JUnit XML: a suite per file and a test per case."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from workbench.common.errors import Exit
from workbench.procedures.cases import CaseResult
from workbench.procedures.gate.result import UNCHANGED, GatedFile
from workbench.report.gate_pages import Quoted, case_parts

# XML cannot hold these at all, even escaped.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def gate_junit(results: Sequence[GatedFile]) -> str:
    suites = Element("testsuites", name="workbench gate")
    for gate in results:
        file = gate.change.file
        suite = SubElement(suites, "testsuite", name=file)
        for case in gate.cases:
            _explain(SubElement(suite, "testcase", classname=file, name=case.name), gate, case)
        if objection := gate.conclusion.objection:
            failed = gate.result is not None and gate.result.broad_drop
            test = SubElement(
                suite, "testcase", classname=file, name="together" if failed else "errors"
            )
            SubElement(test, "failure" if failed else "error", message=objection)
        if not gate.result:
            test = SubElement(suite, "testcase", classname=file, name="unchanged")
            SubElement(test, "skipped", message=UNCHANGED)
    for element in (suites, *suites):
        for name, tag in _COUNTED.items():
            element.set(name, str(len(element.findall(f".//{tag}"))))
    indent(suites)
    return _NOT_XML.sub("\ufffd", tostring(suites, "unicode")) + "\n"


def _explain(test: Element, gate: GatedFile, case: CaseResult) -> None:
    state = gate.conclusion.marks[case.name].state
    if state not in ("fail", "unanswered"):
        return
    unclear = "skipped" if gate.exit == Exit.DONE else "error"
    lines = [
        "\n".join(line for line, _ in part.lines) if isinstance(part, Quoted) else str(part)
        for part in case_parts(gate, case)
    ]
    tag = "failure" if state == "fail" else unclear
    SubElement(test, tag, message=f"{case.verdict}: {lines[0]}").text = "\n".join(lines)
