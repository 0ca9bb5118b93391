"""The gate's result as JUnit XML: a suite per file and a test per case."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from workbench.common.errors import Exit
from workbench.pages.parts import as_text
from workbench.procedures.cases import CaseResult
from workbench.procedures.gate.page import broad_drop_parts, case_parts
from workbench.procedures.gate.result import UNCHANGED, GatedFile
from workbench.procedures.presenting.breakdown import PAGE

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
        if objection := gate.ruling.objection:
            if gate.result and gate.result.broad_drop:
                test = SubElement(suite, "testcase", classname=file, name="together")
                lines = [objection, *map(as_text, broad_drop_parts(gate.result))]
                SubElement(test, "failure", message=objection).text = "\n".join(lines)
            else:
                test = SubElement(suite, "testcase", classname=file, name="errors")
                SubElement(test, "error", message=objection)
        if not gate.result:
            test = SubElement(suite, "testcase", classname=file, name="unchanged")
            SubElement(test, "skipped", message=UNCHANGED)
    for element in (suites, *suites):
        for name, tag in _COUNTED.items():
            element.set(name, str(len(element.findall(f".//{tag}"))))
    indent(suites)
    return _NOT_XML.sub("\ufffd", tostring(suites, "unicode")) + "\n"


def _explain(test: Element, gate: GatedFile, case: CaseResult) -> None:
    state = gate.ruling.marks[case.name].state
    if state not in ("fail", "unanswered"):
        return
    unclear = "skipped" if gate.exit == Exit.DONE else "error"
    lines = [as_text(part) for part in case_parts(gate, case, PAGE)]
    tag = "failure" if state == "fail" else unclear
    SubElement(test, tag, message=f"{case.verdict}: {lines[0]}").text = "\n".join(lines)
