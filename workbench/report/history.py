"""A scenario's history, as a small chart, a table and each version's diff, or as JSON."""

import math
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from workbench.common.text import count, one_line
from workbench.investigation.history.table import not_comparable, table_of_versions
from workbench.investigation.history.versions import Version
from workbench.pages.parts import Heading, Paragraph, Part, Quoted, Toned
from workbench.procedures.arm_table import ArmLine, ArmTable
from workbench.scenario.difference import Line, untoned

_HEIGHT, _WIDTH, _AXIS, _WIDEST_STEP = 7, 76, 6, 10
_DIFFS, _DIFF_LINES, _NAME_CHARS = 5, 12, 6
_CUT_SHORT = {
    "running": "is still running",
    "stopped": "was stopped part of the way",
    "void": "was a void test",
    "early stop": "stopped at a verdict, which distorts a rate",
    "some rows": "ran only some of the rows",
}


def history_parts(file: str, versions: Sequence[Version], everything: bool) -> Iterator[Part]:
    if not versions:
        yield f"No version of {file} has been measured. Start with `workbench measure {file}`."
        return
    table, distinct = table_of_versions(versions), len({each.digest for each in versions})
    batches = count(len({each.finding.uid for each in versions}), "batch", "batches")
    told = f"{count(distinct, 'version')} in {batches}"
    yield Heading(file, f"{told}, oldest first")
    if chart := history_chart(table):
        yield Paragraph([Toned(*line) for line in chart])
    yield Paragraph([table.rows(settings=())])
    if notes := list(_notes(versions)):
        yield Paragraph(notes)
    edited = [(before, after) for before, after in pairwise(versions) if after.difference]
    for before, after in edited if everything else edited[-_DIFFS:]:
        yield Paragraph([edit_heading(before, after), diff_part(after.difference, everything)])
    if len(edited) > _DIFFS and not everything:
        yield Paragraph([f"Left out: {count(len(edited) - _DIFFS, 'diff')}. `--all` shows all."])
    if len(versions) > 1 and (old := _name(versions[-2])) and (new := _name(versions[-1])):
        command = f"workbench rows {new} --against {old}"
        yield Paragraph([f"`{command}` shows which rows broke, and whether that is noise."])


def edit_heading(before: Version, after: Version) -> Heading:
    return Heading(f"{after.branched_from or before.name} → {after.name}", f"{after.at:%Y-%m-%d}")


def diff_part(lines: Sequence[Line], everything: bool) -> Quoted:
    if everything or len(lines) <= _DIFF_LINES:
        return Quoted(list(lines), "diff")
    changed = [line for line in lines if line[1] != "quiet"]
    if more := changed[_DIFF_LINES:]:
        changed[_DIFF_LINES:] = [(f"… {count(len(more), 'more line')}, with --all", "quiet")]
    return Quoted(changed, "diff")


def history_json(file: str, versions: Sequence[Version]) -> dict[str, Any]:
    return {"file": file, "versions": list(map(_version_json, versions))}


def history_chart(table: ArmTable, width: int = _WIDTH) -> list[Line]:
    """Each score as a dot in its interval. Only scores that can be compared are joined.

    It has the latest lines that fit, and is empty unless two of them have a score.
    """
    least_step = max([4, *(len(line.name[:_NAME_CHARS]) + 1 for line in table.lines)])
    lines = table.lines[-max((width - _AXIS) // least_step, 1) :]
    ends = [end for line in lines if line.rate is not None for end in line.interval or ()]
    if len(ends) < 4:
        return []
    low, high = math.floor(min(ends) * 10) / 10, math.ceil(max(ends) * 10) / 10
    step = max(min((width - _AXIS) // len(lines), _WIDEST_STEP), least_step)
    cells = [[" "] * (step * len(lines)) for _ in range(_HEIGHT)]

    def level(rate: float) -> int:
        return round((rate - low) / (high - low) * (_HEIGHT - 1))

    last: tuple[int, float] | None = None
    for at, line in enumerate(lines):
        column = at * step + 1
        if at and not line.comparable:
            last = None
            for row in cells:
                row[column - step // 2] = "┊"
        if line.rate is None or not line.interval:
            continue
        if last:
            start, rate = last
            for between in range(start + 1, column):
                share = (between - start) / (column - start)
                cells[level(rate + share * (line.rate - rate))][between] = "·"
        for row in cells[level(line.interval[0]) : level(line.interval[1]) + 1]:
            row[column] = "│"
        cells[level(line.rate)][column], last = "●", (column, line.rate)
    labels = {0: f"{low:.0%}", _HEIGHT // 2: f"{(low + high) / 2:.0%}", _HEIGHT - 1: f"{high:.0%}"}
    drawn = [f"{labels.get(at, ''):>4} ┤{''.join(row)}".rstrip() for at, row in enumerate(cells)]
    return [*((row, "") for row in reversed(drawn)), (_names(lines, step), "quiet")]


def _names(lines: Sequence[ArmLine], step: int) -> str:
    return (
        " " * _AXIS + "".join(one_line(line.name, step - 1).ljust(step) for line in lines)
    ).rstrip()


def _notes(versions: Sequence[Version]) -> Iterator[Part]:
    for before, version in zip([None, *versions], versions, strict=False):
        if before and not version.comparable:
            yield Toned(not_comparable(before, version), "unclear")
        if version.is_a_confirmed_fix and version.cut_short:
            said = f"{version.name} was confirmed as better, by runs that give no fair score."
            yield said + " `workbench measure` gives one." * (version is versions[-1])
        elif version.cut_short:
            yield f"{version.name} has no score: it {_CUT_SHORT[version.cut_short]}."


def _name(version: Version) -> str | None:
    """What `rows` calls its runs, if they are stored here."""
    if not version.batch:
        return None
    has_one_arm = len(version.batch.design.arms) == 1
    return version.batch.name if has_one_arm else shlex.quote(f"{version.batch.name}:{version.arm}")


def _version_json(version: Version) -> dict[str, Any]:
    written, (passes, graded) = version.written, version.passed
    return {
        "batch": version.finding.batch,
        "arm": version.arm,
        "at": version.at,
        "passes": passes,
        "graded": graded,
        "complete": not version.cut_short,
        "interval": version.interval and [round(end, 4) for end in version.interval],
        "cost_per_run_usd": version.cost_per_run,
        "seconds_per_run": written.seconds_per_run if written else None,
        "settings": written.settings if written else {},
        "changed": version.changed,
        "comparable": version.comparable,
        "same_as": version.same_as,
        "adopted": version.adoption and (version.adoption.hypothesis or version.adoption.cell),
        "regraded": version.finding.exploratory,
        "stored": version.batch is not None,
        "diff": untoned(version.difference),
    }
