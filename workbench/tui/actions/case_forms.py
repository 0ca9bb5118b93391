"""The questions about a case's input and grader, which the set-up and “New case” share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from workbench.common.text import count, one_line
from workbench.investigation.authoring.answers import ANSWER, FIELDS, NO_RULE, CaseAnswers
from workbench.investigation.authoring.columns import Columns
from workbench.investigation.authoring.offers import offer_case, offer_grader
from workbench.scenario.templates.filling import braced
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Field, Form

Saved = TypeVar("Saved")

_PROMPT_LINES = 7
_HALF_HELD_BACK = (
    "Half of the rows will be held back. They count in totals but you never see them, so they can "
    "show whether a fix works on new inputs. To see all, delete `hold_back` from the scenario."
)
_ABOUT_THE_OFFER = {
    ANSWER: "The answer that a reply gives is compared with a column.",
    FIELDS: "Each field is compared with the column of its name, or as in total=amount.",
    NO_RULE: "You need no rule yet. You can read and label replies first, and make one from them.",
}


def rule_fields(columns: Columns, offered: CaseAnswers, others: Sequence[str]) -> list[Field]:
    """The two fields that say what a good reply to a row is. `others` are more kinds of rule."""
    rules = list(dict.fromkeys([ANSWER, FIELDS, *others]))
    return [
        Field("A good reply", offered.rule if offered.rule in rules else others[0], choices=rules),
        Field("column or text", offered.text, "only for a rule", suggestions=columns.names),
    ]


async def ask_about_rows(
    app: BaseApp,
    title: str,
    columns: Columns,
    system: str,
    others: Sequence[str],
    save: Callable[[CaseAnswers], Saved],
    text_of: Callable[[str], str] = str,
) -> Saved | None:
    """Offers a prompt and a grader for a file of rows, and saves what the user makes of them.

    If the user keeps the grader but types a prompt that asks for fields, those are offered first.
    `text_of` gives the text of a prompt as it was typed.
    """
    offered = offer_case(columns, system)

    def submit(*values: str) -> Saved | CaseAnswers:
        answers = CaseAnswers(*map(str.strip, values))
        if offered.rule != FIELDS and (answers.rule, answers.text) == (offered.rule, offered.text):
            suited = offer_grader(columns, text_of(answers.prompt), system)
            if suited.rule == FIELDS:
                return CaseAnswers(answers.prompt, FIELDS, suited.text)
        return save(answers)

    note = ""
    while True:
        lines = min(offered.prompt.count("\n") + 1, _PROMPT_LINES)
        prompt = Field("User prompt", offered.prompt, long=lines > 1, lines=lines)
        fields = [prompt, *rule_fields(columns, offered, [NO_RULE, *others])]
        intro = "\n".join([*_about(columns), note + _ABOUT_THE_OFFER[offered.rule]])
        answer = await app.push_screen_wait(Form(title, fields, submit, intro))
        if not isinstance(answer, CaseAnswers):
            return answer
        offered, note = answer, "Your prompt asks for these fields. Save again to check them. "


def _about(columns: Columns) -> list[str]:
    usable = [name for name in columns.names if name not in columns.images]
    names = one_line(" ".join(map(braced, usable)), 200)
    header = " and no header" if columns.layout.columns else ""
    lines = [f"{columns.file.name} has {count(columns.rows, 'row')}{header}."]
    lines[0] += f" Its columns are {names}" if names else ""
    if columns.images:
        lines.append(f"The image under {' and '.join(columns.images)} is sent with each prompt.")
    if columns.chat:
        lines.append(f"{braced(columns.chat)} is sent as a chat, up to its last question.")
    if columns.hold_back:
        lines.append(_HALF_HELD_BACK)
    if columns.unusable:
        lines.append(
            f"To use {one_line(', '.join(columns.unusable), 100)}, rename it in the file: "
            "start with a letter, and leave out brackets and symbols."
        )
    return lines
