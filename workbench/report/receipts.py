"""The result of checking receipts, as text and as JSON."""

from collections.abc import Sequence

from workbench.common.text import count, one_line, shown
from workbench.receipts.check import CheckedPrompt
from workbench.receipts.write import Json


def as_text(checked: Sequence[CheckedPrompt]) -> str:
    lines = [f"{'✓' if x.passed else '✗'} {shown(x.file)}: {one_line(x.why, 400)}" for x in checked]
    ending = "Every prompt has a passing receipt."
    if lacking := sum(not each.passed for each in checked):
        ending = (
            f"No passing receipt for {lacking} of {count(len(checked), 'prompt')}. "
            "`workbench compare FILE --receipts DIR` earns one."
        )
    return "\n".join([*lines, ending])


def as_json(checked: Sequence[CheckedPrompt]) -> Json:
    prompts = [{"path": shown(x.file), "status": x.status, "why": x.why} for x in checked]
    return {"passed": all(each.passed for each in checked), "prompts": prompts}
