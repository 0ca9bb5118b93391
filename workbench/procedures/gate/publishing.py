"""Publishes the gate's report: as JUnit XML, a step summary and a comment on the pull request.

The comment also carries the verdict to `merge`.
"""

import html
import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from workbench.common.errors import Exit, InputError
from workbench.common.text import count, explained, one_line
from workbench.pages.parts import as_text
from workbench.procedures.cases import CaseResult
from workbench.procedures.gate.github import COMMENT_CHARS, MARKER, GitHub
from workbench.procedures.gate.page import broad_drop_parts, case_parts, gate_markdown
from workbench.procedures.gate.result import GatedFile, gate_exit, headline, why_nothing_ran
from workbench.procedures.presenting.breakdown import PAGE

# A step summary may have 1 MiB, and a character takes up to four bytes.
_SUMMARY_CHARS = 250_000
_VERDICT_CHARS = 2000
_VERDICT = re.compile(rf"{MARKER} head=(\w+) exit=(\d+) -->\r?\n<!-- (.*?) -->")
# XML cannot hold these at all, even escaped.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def publish(files: Sequence[GatedFile]) -> list[str]:
    """Returns what failed. If one report cannot be written, the others and the exit code stand."""
    change = files[0].change
    # After `resume`, one file's result must not take the place of a report on several.
    if len(files) < max(change.files, change.parts):
        return []
    reports: dict[str, Callable[[], None]] = {}
    if junit := change.junit:
        reports["The JUnit file"] = partial(write_report, Path(junit), _junit(files))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        page = gate_markdown(files, _SUMMARY_CHARS)
        reports["The step summary"] = partial(write_report, Path(summary), page, "a")
    if change.pull_request:
        reports["The comment"] = partial(_comment, files, change.pull_request)
    failures = []
    for what, write in reports.items():
        try:
            write()
        except (InputError, OSError) as error:
            failures.append(f"{what} was not written. {explained(error)}")
    return failures


def write_report(file: Path, text: str, mode: str = "w") -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open(mode, encoding="utf-8") as stream:
        stream.write(text)


def _comment(results: Sequence[GatedFile], number: int) -> None:
    """Writes or replaces the gate's one comment on a pull request."""
    change = results[0].change
    github = GitHub(change.repository, Path.cwd())
    if github.pull_request(number).head != change.head:
        raise InputError("The pull request has moved on, so this result is of an older commit.")
    notes = sum(len(each.change.notes) for each in results)
    verdict = headline(results)
    if notes:
        verdict += f" Read its {count(notes, 'note')} first."
    hidden = f"{MARKER} head={change.head} exit={gate_exit(results):d} -->\n"
    # A file's name must not end the HTML comment that hides it.
    hidden += f"<!-- {html.escape(one_line(verdict, _VERDICT_CHARS), quote=False)} -->\n"
    body = hidden + gate_markdown(results, COMMENT_CHARS - len(hidden))
    github.keep_comment(number, body)


def published(github: GitHub, number: int) -> list[tuple[str, int, str]]:
    """The commit, exit code and headline in each of the gate's comments."""
    found = filter(None, map(_VERDICT.match, github.gate_comments(number)))
    return [(each[1], int(each[2]), html.unescape(each[3])) for each in found]


def _junit(results: Sequence[GatedFile]) -> str:
    """A suite per file and a test per case."""
    suites = Element("testsuites", name="workbench gate")
    for gate in results:
        file = gate.change.title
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
        if untested := gate.change.untested:
            test = SubElement(suite, "testcase", classname=file, name="untested")
            SubElement(test, "error", message=" ".join(untested))
        elif not gate.result:
            test = SubElement(suite, "testcase", classname=file, name="unchanged")
            SubElement(test, "skipped", message=why_nothing_ran([gate.change]))
    for element in (suites, *suites):
        for name, tag in _COUNTED.items():
            element.set(name, str(len(element.findall(f".//{tag}"))))
    indent(suites)
    return _NOT_XML.sub("\ufffd", tostring(suites, "unicode")) + "\n"


def _explain(test: Element, gate: GatedFile, case: CaseResult) -> None:
    mark = gate.ruling.marks[case.name]
    if (state := mark.state) not in ("fail", "unanswered"):
        return
    unclear = "skipped" if gate.exit == Exit.DONE else "error"
    lines = [as_text(part) for part in case_parts(gate, case, PAGE)]
    tag = "failure" if state == "fail" else unclear
    message = mark.reason if case.verdict == "held" else f"{case.verdict}: {lines[0]}"
    SubElement(test, tag, message=message or "").text = "\n".join(lines)
