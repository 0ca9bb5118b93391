"""A run's steps in words, for the terminal and the app alike."""

from collections.abc import Iterator

from workbench.common.money import usd
from workbench.common.text import one_line
from workbench.steps.exchanges import Exchange
from workbench.steps.step import Step
from workbench.wire.model import ToolCall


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
