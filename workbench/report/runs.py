"""A batch's runs, and one run with its steps, in words and as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from workbench.common.money import ZERO, usd
from workbench.common.text import count, one_line, words
from workbench.investigation.labels import Labelled
from workbench.investigation.run_record import RunRecord
from workbench.pages.terminal import table, text
from workbench.procedures.presenting.checks import failure_said
from workbench.report.labels import agreements_json, label_json, label_said, labelled_lines
from workbench.steps.exchanges import Exchange, as_json
from workbench.steps.step import Step
from workbench.store.batches import Batch
from workbench.store.runs import Check
from workbench.store.search import Found
from workbench.wire.embeddings import inputs_of
from workbench.wire.model import ToolCall

_TONES = {"pass": "green", "fail": "red", "error": "red", "reply": "bold", "calls": "bold cyan"}
_LABEL_WIDTH = 10
_SHOWN_CHARS = 2000


def batch_json(
    batch: Batch,
    found: Sequence[Found],
    outcomes: Mapping[int, Mapping[str, str]],
    labelled: Labelled,
) -> dict[str, Any]:
    runs = [
        {"run": f"R{x.id}", "arm": x.arm, "outcome": x.outcome, "outcomes": outcomes[x.id]}
        | label_json(labelled.of_run.get(x.id))
        for x in found
    ]
    return {"batch": batch.name, "runs": runs, "agreement": agreements_json(labelled)}


def batch_lines(
    batch: Batch,
    found: Sequence[Found],
    labelled: Labelled,
    held_back: int,
    failures: Mapping[int, Mapping[str, Check]],
) -> Iterator[RenderableType]:
    yield text(f"{batch.name}  {batch.file}", "bold") + text(f"  {count(len(found), 'run')}")
    has_rows = any(run.input is not None for run in found)
    last = "reply, or the checks that failed" if failures else "reply"
    headings = ["input", last] if has_rows else [last]
    if labelled.of_run:
        headings.insert(0, "label")
    grid = table("run", "arm", "outcome", *headings)
    for run in found:
        texts = [run.input or "", run.start] if has_rows else [run.start]
        if labelled.of_run:
            texts.insert(0, label_said(x) if (x := labelled.of_run.get(run.id)) else "")
        cells = [text(one_line(each, 60)) for each in texts]
        if failed := failures.get(run.id):
            said = (f"{one_line(name, 40)}: {failure_said(x)}" for name, x in failed.items())
            cells[-1] = text("\n".join(said))
        grid.add_row(f"R{run.id}", batch.design.true_arm(run.arm), _outcome(run.outcome), *cells)
    yield grid
    if held_back:
        yield text(f"Not listed: {count(held_back, 'run')} on held-back rows.")
    yield from map(text, labelled_lines(labelled))
    for each in (each for each in labelled.agreements if each.disagreed):
        yield text(f"`{each.grader}` disagrees on " + ", ".join(f"R{x}" for x in each.disagreed))
    yield text("To read one with its steps, give its name: `workbench show R12`.", "dim")


def run_json(record: RunRecord, step: int | None = None) -> dict[str, Any]:
    """The run with all its steps, or with only this one."""
    run = record.run
    chosen = {"only_step": step, "steps_in_all": len(record.conversation)} if step else {}
    return {
        "run": f"R{run.id}",
        "batch": record.batch.name,
        "arm": run.arm,
        "reply": run.reply,
        "error": run.error,
        "outcome": record.outcome,
        "outcomes": {grade.case: grade.outcome for grade in record.grades},
        "checks": [
            {"case": grade.case, **_check_json(x), "fields": list(map(_check_json, x.parts))}
            for grade in record.grades
            for x in grade.checks
        ],
        **label_json(record.label),
        "cost_usd": run.cost,
        "seconds": run.seconds,
        "seconds_waited": run.details.get("waited", 0.0),
        **chosen,
        "steps": [x for x in as_json(record.conversation) if step in (None, x["number"])],
        "embeddings": [_embedding_json(x) for x in record.embeddings if step in (None, x.number)],
    }


def outline_json(record: RunRecord) -> dict[str, Any]:
    """The run, with each step's `new_messages` in place of its whole request."""
    outline = run_json(record)
    for step, exchange in zip(outline["steps"], record.conversation, strict=True):
        del step["request"]
        step["new_messages"] = [{"role": x.role, "text": x.text} for x in exchange.new]
    return outline


def _embedding_json(call: Step) -> dict[str, Any]:
    names = ("model", "request", "error", "tokens", "seconds", "replayed")
    own = {name: getattr(call, name) for name in names}
    return {"after_step": call.number, **own, "cost_usd": call.cost}


def _check_json(check: Check) -> dict[str, Any]:
    names = ("grader", "outcome", "detail", "expected", "given")
    return {name: getattr(check, name) for name in names}


def run_lines(
    record: RunRecord, everything: bool, step: int | None = None
) -> Iterator[RenderableType]:
    run = record.run
    facts = [count(len(record.conversation), "step"), usd(run.cost, record.notional)]
    if waited := run.details.get("waited"):
        facts.append(f"waited {waited:.1f} s")
    heading = text(f"{record.name} {record.batch.design.true_arm(run.arm)}  ", "bold")
    yield heading + _outcome(record.outcome) + text(f"  {' · '.join(facts)}", "not bold dim")
    if not step:
        yield from _embedding_lines(record, 0, everything)
    for exchange in (x for x in record.conversation if step in (None, x.step.number)):
        name, about = step_heading(exchange.step, record.notional)
        yield text(f"\n{name}", "bold") + text(f"  {about}", "not bold dim")
        for label, said in step_parts(exchange):
            yield _labelled(label, said, everything)
        yield from _embedding_lines(record, exchange.step.number, everything)
    yield ""
    if not record.conversation:
        yield _labelled("input", run.request["turns"][-1]["content"], everything)
    if not record.steps or run.reply.strip() != record.steps[-1].reply.strip():
        yield _labelled("output", run.reply, everything)
    if run.error:
        yield _labelled("error", run.error, everything)
    if record.label:
        yield _labelled("label", label_said(record.label), everything)
    for grade in record.grades:
        yield text(f"{grade.case}  ", "bold") + _outcome(grade.outcome)
        for check in grade.checks:
            said = "" if check.parts and check.parts[0].detail != check.detail else check.detail
            detail = text(f"  {one_line(said, 300)}".rstrip(), "dim")
            yield text(f"  {check.grader}  ") + _outcome(check.outcome) + detail
            for part in check.parts:
                said = (
                    failure_said(part) if part.outcome == "fail" else one_line(part.given or "", 60)
                )
                field = text(f"    {one_line(part.grader)}  ")
                yield field + _outcome(part.outcome) + text(f"  {said}", "dim")


def _embedding_lines(record: RunRecord, step: int, everything: bool) -> Iterator[RenderableType]:
    if calls := record.embeddings_after(step):
        more = "" if everything else " (--all lists them)"
        yield text(f"\n{embeddings_said(calls, record.notional)}{more}", "dim")
    for call in calls if everything else ():
        yield from (_labelled("embedded", x, everything) for x in inputs_of(call.request))
        if call.error:
            yield _labelled("error", call.error, everything)


def embeddings_said(calls: Sequence[Step], notional: bool) -> str:
    """Such as "Embedded 40 texts in 2 calls · $0.0004"."""
    texts = sum(len(list(inputs_of(call.request))) for call in calls)
    facts = [f"Embedded {count(texts, 'text')} in {count(len(calls), 'call')}"]
    if cost := sum((call.cost or ZERO for call in calls), ZERO):
        facts.append(usd(cost, notional))
    if replayed := sum(call.replayed for call in calls):
        facts.append(f"{replayed:,} replayed")
    if failed := sum(bool(call.error) for call in calls):
        facts.append(f"{failed:,} failed")
    return " · ".join(facts)


def _outcome(outcome: str) -> Text:
    return text(words(outcome), _TONES.get(outcome, "yellow"))


def _labelled(label: str, said: str, everything: bool) -> RenderableType:
    if not everything and len(said) > _SHOWN_CHARS:
        said = f"{said[:_SHOWN_CHARS]}… ({len(said) - _SHOWN_CHARS:,} more characters with --all)"
    body = said.strip("\n").replace("\n", "\n" + " " * (_LABEL_WIDTH + 2))
    return Text.assemble(
        text(f"  {label:<{_LABEL_WIDTH - 1}} ", _TONES.get(label, "dim")), text(body)
    )


def step_heading(step: Step, notional: bool) -> tuple[str, str]:
    """Such as "Step 2" and "gpt-6-luna · 1.2 s · $0.004"."""
    facts = [one_line(step.model or "", 40)]
    if step.replayed:
        facts.append("replayed, but it asked something else" if step.differs else "replayed")
    elif step.seconds is None:
        facts.append("not ended")
    if step.seconds:
        facts.append(f"{step.seconds:.1f} s")
    if step.cost:
        facts.append(usd(step.cost, notional))
    if step.cut:
        facts.append("cut short")
    if step.refused:
        facts.append("refusal")
    return f"Step {step.number}", " · ".join(filter(None, facts))


def step_parts(exchange: Exchange) -> Iterator[tuple[str, str]]:
    """What the step was newly told, and what it said and called. Each has a label and a text."""
    for message in exchange.new:
        if message.text or not message.tool_calls:
            yield "result" if message.role == "tool" else one_line(message.role, 20), message.text
        yield from (("called", _call_text(call)) for call in message.tool_calls)
    step = exchange.step
    if step.thinking:
        yield "thinking", step.thinking
    if step.reply:
        yield "reply", step.reply
    yield from (("calls", _call_text(call)) for call in step.tool_calls)
    if step.error:
        yield "error", step.error


def _call_text(call: ToolCall) -> str:
    return f"{call.name} {call.arguments_text}"
