"""Two batches row by row, in words and as JSON."""

from collections.abc import Iterator
from typing import Any

from workbench.common.text import count, one_line
from workbench.evidence.figures import Count
from workbench.investigation.history.against import BatchDifference, RowMoves
from workbench.pages.parts import Heading, Paragraph, Part, Rows, Toned
from workbench.procedures.cases import added_up
from workbench.procedures.phrases import p_value
from workbench.procedures.presenting.checks import MOST_CHECKS, check_figure, failure_said
from workbench.procedures.rows import RowResult, failed_checks
from workbench.report.history import diff_part
from workbench.scenario.difference import untoned
from workbench.store import search
from workbench.store.database import Store

_MOVED = {-1: "broke", 1: "mended"}
_LISTED = {-1: 8, 1: 3}
_INPUT_CHARS, _REPLY_CHARS = 60, 40


def against_headline(found: BatchDifference) -> Toned:
    """How many rows moved, and whether that is more than noise."""
    (before, after), moves = found.rows.arms, found.moves
    if not (shared := len(found.rows.in_totals)):
        return Toned(f"{after} and {before} have no graded row in common.", "unclear")
    said = f"Of {count(shared, 'shared row')}, {moves.broke:,} broke and {moves.mended:,} mended."
    if found.graders != "same":
        differ = "differ" if found.graders == "different" else "may differ"
        return Toned(f"{said} The graders {differ}, which alone could explain that.", "unclear")
    if found.stopped_early:
        sides = " and ".join(found.stopped_early)
        return Toned(f"{said} {sides} stopped at a verdict, so noise cannot be judged.", "unclear")
    if strict := found.strict and found.strict.moves:
        said += f" With ungraded runs as failures, {strict.broke:,} and {strict.mended:,} did."
    if found.pasted:
        said += f" A prompt holds {count(len(found.pasted), 'input')}, which can show no change."
    if not (moves.broke or moves.mended) or moves.p is None:
        return Toned(said)
    if not moves.beyond_noise:
        return Toned(f"{said} Noise could explain that ({p_value(moves.p)}).")
    verdict = "better" if moves.rose else "worse"
    return Toned(f"{said} {after} is {verdict}, beyond noise ({p_value(moves.p)}).", verdict)


def against_caveats(found: BatchDifference) -> Iterator[str]:
    if found.same_version:
        yield "Both ran the same version of the arm."
    left_out = [
        f"{count(rows, 'row')} that only {name} graded"
        for name, rows in zip(found.rows.arms, found.unshared, strict=True)
        if rows
    ]
    if found.edited:
        left_out.append(f"{count(found.edited, 'row')} that you edited in between")
    if found.unpaired:
        left_out.append(f"{count(found.unpaired, 'repeat')} that only one side made")
    if left_out:
        yield f"Left out: {', '.join(left_out)}."
    if held_back := len(found.rows.held_back):
        yield f"Counted but not listed: {count(held_back, 'held-back row')}."
    if found.has_metric:
        yield "Only passes are compared, and not the metric."


def noise_in_words(moves: RowMoves) -> str:
    if moves.p is None or not (moves.broke or moves.mended):
        return ""
    return ("better" if moves.rose else "worse") if moves.beyond_noise else "could be noise"


def against_parts(store: Store, found: BatchDifference, everything: bool) -> Iterator[Part]:
    before, after = found.rows.arms
    figures = [
        check_figure(_passed(found, arm), not found.stopped_early) for arm in (before, after)
    ]
    yield Heading(f"{before} → {after}", " → ".join(figures) if found.rows.in_totals else "")
    yield against_headline(found)
    yield from against_caveats(found)
    if found.graders == "different":
        yield "To grade both alike, put the older prompt back and `workbench regrade` its batch."
    if found.difference:
        yield Paragraph([diff_part(found.difference, everything)])
    if checks := list(found.checks.items())[: None if everything else MOST_CHECKS]:
        lines = [
            (one_line(name, _REPLY_CHARS), f"{x.broke:,}", f"{x.mended:,}", noise_in_words(x))
            for name, x in checks
        ]
        tones = [line[-1] for line in lines]
        yield Paragraph([Rows(("check", "broke", "mended", ""), lines, right=(1, 2), tones=tones)])
    for sign, word in _MOVED.items():
        if rows := found.moved(sign):
            shown = rows if everything else rows[: _LISTED[sign]]
            aside = f"the first {len(shown)}; --all lists all" if len(shown) < len(rows) else ""
            heading = Heading(f"{count(len(rows), 'row')} {word}", aside)
            yield Paragraph([heading, _row_table(store, found, shown)])


def against_json(store: Store, found: BatchDifference) -> dict[str, Any]:
    before, after = found.rows.arms
    return {
        "batch": after,
        "against": before,
        "summary": " ".join([against_headline(found).text, *against_caveats(found)]),
        "shared": len(found.rows.in_totals),
        "held_back": len(found.rows.held_back),
        "left_out": {
            "only_in_batch": found.unshared[1],
            "only_in_against": found.unshared[0],
            "edited": found.edited,
            "unpaired_runs": found.unpaired,
        },
        "graders": found.graders,
        "stopped_early": bool(found.stopped_early),
        "passed": {"batch": _passed(found, after), "against": _passed(found, before)},
        **_moves_json(found.moves),
        "checks": {name: _moves_json(moves) for name, moves in found.checks.items()},
        "diff": untoned(found.difference),
        **{
            f"rows_{word}": [_row_json(store, row) for row in found.moved(sign)]
            for sign, word in _MOVED.items()
        },
    }


def _passed(found: BatchDifference, arm: str) -> Count:
    return added_up(row.count(arm) for row in found.rows.in_totals)


def _moves_json(moves: RowMoves) -> dict[str, Any]:
    p = None if moves.p is None else float(f"{moves.p:.3g}")
    return {
        "broke": moves.broke,
        "mended": moves.mended,
        "p": p,
        "beyond_noise": moves.beyond_noise,
    }


def _examples(store: Store, row: RowResult) -> Iterator[dict[str, Any]]:
    """A run of each side: a pass of the one that did better, and a failure of the other."""
    for at, arm in enumerate(row.runs):
        if run := row.example(arm, "pass" if (row.net > 0) == bool(at) else "fail"):
            failed = failed_checks(store, row, run) if run.passes(row.row.case) else {}
            yield {
                "passed": row.count(arm),
                "run": f"R{run.id}",
                "reply": search.start_of_reply(store, run.id),
                "failed": {name: failure_said(check) for name, check in failed.items()},
            }


def _row_json(store: Store, row: RowResult) -> dict[str, Any]:
    before, after = _examples(store, row)
    about = {"case": row.row.case, "name": row.row.name, "input": row.row.text}
    return about | {"expected": row.row.expected, "batch": after, "against": before}


def _row_table(store: Store, found: BatchDifference, rows: list[RowResult]) -> Rows:
    def said(run: dict[str, Any]) -> str:
        failed = "; ".join(f"{name}: {how}" for name, how in run["failed"].items())
        repeats = " (passed {}/{})".format(*run["passed"]) if run["passed"][1] > 1 else ""
        reply = one_line(failed, _INPUT_CHARS) or one_line(run["reply"], _REPLY_CHARS)
        return f"{run['run']} {reply or '(empty)'}{repeats}"

    expects = any(row.row.expected for row in rows)
    lines = [
        (
            one_line(row.row.text, _INPUT_CHARS),
            *[one_line(row.row.expected or "", _REPLY_CHARS)] * expects,
            *map(said, _examples(store, row)),
        )
        for row in rows
    ]
    return Rows(("input", *["expected"] * expects, *found.rows.arms), lines)
