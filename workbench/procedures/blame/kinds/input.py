"""The parts of one input: its lines or sentences, its earlier turns and its fixture's files."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.engine.specification import Specification
from workbench.evidence.blame.suspicion import Mix
from workbench.evidence.blame.within_input import WithinInput
from workbench.evidence.design import BASELINE, ArmName, Design
from workbench.notebook.entries import CaseFinding
from workbench.procedures.blame.answer import Outcomes, Piece, SearchAnswer
from workbench.procedures.blame.parts.fixtures import FixtureDifference
from workbench.procedures.blame.parts.texts import exchanges, has_jinja_code, turn_piece
from workbench.procedures.blame.pieces import Draft, Grouping, Pieces, Question, counts_of, mix_of
from workbench.procedures.blame.result import failed
from workbench.scenario.keys.chat import turns_in
from workbench.scenario.model import Arm, Case
from workbench.scenario.templates.filling import PLACEHOLDER
from workbench.scenario.templates.values import data_of

# A text of fewer lines, or a line of more characters, is cut into sentences.
_MANY_LINES, _LONG_LINE = 4, 200
_SENTENCE_START = re.compile(r"(?<=[^\s\d][.!?]\s)(?=[^\sa-z])|(?<=[。！？])(?=\S)")


class InputPieces(Pieces):
    """A mix is the input with only some of its pieces. The arm's own template is never cut."""

    search = WithinInput
    counts_one_rule = True

    def __init__(self, question: Question, specification: Specification) -> None:
        super().__init__(question, specification)
        if self.case.in_dataset:
            example = min(self.scenario.cases, key=lambda case: case.held_back)
            raise self.scenario.error(
                f"`--input` searches one input, but `{self.case.written_name}` is a dataset. Name "
                f"a row that fails, as in `--case {example.name}`."
            )
        ((self._arm_name, self._arm),) = self.scenario.arms.items()
        self._whole = case = _with_chat_as_turns(self._arm, self.case)
        # Without a prompt after them, the last turns are the input itself.
        groups = exchanges(case.turns)
        self._earlier = groups[:-1] if case.prompt is None and case.ends_in_an_input else groups
        self._last = groups[len(self._earlier) :]
        own = self._last[0][-1]["content"] if self._last else case.prompt or ""
        self._prompt = _Text(own, whole=has_jinja_code(self._arm, own))
        # A value that a grader reads is part of the test, and a list cannot be cut as text.
        self._values = {
            name: _Text(case.vars[name])
            for name in self._arm.names_used(case)
            if name in case.vars.keys() - case.names_in_graders
            and isinstance(data_of(case.vars[name]), str)
        }
        fixture = self._arm.request(case).settings.fixture
        self._fixture = FixtureDifference(None, fixture, specification.digests)
        self._grouping = Grouping(
            [
                [turn_piece((), each) for each in self._earlier],
                self._fixture.pieces,
                *(text.pieces for text in (self._prompt, *self._values.values())),
            ]
        )
        self.listed = self._grouping.pieces
        if len(self.listed) < 2:
            raise self.scenario.error(
                f"the input of `{case.name}` cannot be cut: it needs two or more sentences, lines, "
                "earlier turns or fixture files."
            )

    @property
    def temporary(self) -> dict[Path, str]:
        return super().temporary | self._fixture.temporary

    def own_arm(self, mix: Mix) -> ArmName | None:
        return self._arm_name if len(mix) == len(self.listed) else None

    def mixed(self, mix: Mix, case: Case) -> tuple[Arm, Case]:
        earlier, files, prompt, *values = self._grouping.by_part(mix)
        case, texts = self._whole, zip(self._values.items(), values, strict=True)
        turns = [turn for number in sorted(earlier) for turn in self._earlier[number]]
        if self._last:
            *calls, last = self._last[0]
            turns += [*calls, {**last, "content": self._prompt.kept(prompt)}]
        elif case.prompt is not None:
            case = replace(case, prompt=self._prompt.kept(prompt))
        cut = {name: text.kept(kept) for (name, text), kept in texts if text.pieces}
        case = replace(case, turns=tuple(turns), vars={**case.vars, **cut})
        if self._fixture.pieces:
            case = replace(case, overrides={**case.overrides, "fixture": self._fixture.made(files)})
        arm = replace(self._arm, rewordings={})
        if not (mix and arm.request(case).prompt.strip()):
            raise InputError("The input would be empty.")
        return arm, case

    def described(self, found: SearchAnswer) -> SearchAnswer:
        if not found.smallest:
            return found
        arm, case = self.mixed(mix_of(found.smallest.pieces), self.case)
        turns = arm.request(case).turns
        text = turn_piece((), turns).text if len(turns) > 1 else turns[0]["content"]
        return replace(found, smallest=replace(found.smallest, text=text))

    def draft(self, found: SearchAnswer) -> Draft:
        """The smallest input as a case, graded by the one rule that counted."""
        assert found.smallest
        arm, case = self.mixed(mix_of(found.smallest.pieces), self.case)
        graders = tuple(each for each in case.graders if each.label == found.rule) or case.graders
        name, outcomes = f"{case.name}-smallest".replace("/", "-"), found.smallest.outcomes
        without, with_ = map(failed, found.trials[0].outcomes)
        case = replace(case, defect_rate=self._rate_to_look_for(outcomes))
        return Draft(
            f"`workbench blame` found this smallest input, which failed {failed(outcomes)} runs.",
            {BASELINE: arm},
            [replace(case, name=name, kind="target", graders=graders)],
            [
                CaseFinding(
                    name=name, kind="target", verdict="reproduced", baseline=counts_of(outcomes)
                )
            ],
            f"the input failed {with_} times with that and {without} without it",
        )

    def _rate_to_look_for(self, outcomes: Outcomes) -> float | None:
        """The case's `defect_rate`, lowered if a test would miss a defect as rare as this one."""
        rate = max(outcomes.get("fail", 0), 1) / max(sum(outcomes.values()), 1)
        usual = self.scenario.defect_rate(self.case) or self.scenario.experiment.min_effect
        if rate >= (usual or Design.min_effect):
            return self.case.defect_rate
        return max(round(rate / 2, 3), 0.001)


class _Text:
    """A text cut into pieces. A line or sentence with a {{name}} in it always stays."""

    def __init__(self, text: str, *, whole: bool = False) -> None:
        lines = re.findall(r"\s*\S.*\n?\s*?(?=^[^\S\n]*\S|\Z)", text, re.MULTILINE)
        short = len(lines) < _MANY_LINES
        self._units = [
            unit
            for line in lines
            for unit in (_SENTENCE_START.split(line) if short or len(line) > _LONG_LINE else [line])
        ]
        self._text = text
        loose = [n for n, unit in enumerate(self._units) if not PLACEHOLDER.search(unit)]
        # Cutting the only sentence would leave nothing.
        self._loose = [] if whole or len(self._units) < 2 else loose
        self.pieces = [Piece(text=self._units[n].strip(), part="prompt") for n in self._loose]

    def kept(self, chosen: Collection[int]) -> str:
        cut = {unit for number, unit in enumerate(self._loose) if number not in chosen}
        if not cut:
            return self._text
        text = ""
        for number, unit in enumerate(self._units):
            if number not in cut:
                text += unit
            elif unit.endswith("\n") and text and not text.endswith("\n"):
                text = text.rstrip() + "\n"  # The cut sentence ended its line.
        return text.rstrip()


def _with_chat_as_turns(arm: Arm, case: Case) -> Case:
    """The case with the arm's wording. If its prompt is a list of messages, they become turns."""
    worded = arm.worded(case)
    case = replace(case, prompt=worded.prompt, turns=worded.turns, prompt_file=worded.prompt_file)
    if case.prompt is None:
        return case
    chat = arm.prompt_turns(case)
    if len(chat) == 1 and len(arm.request(case).turns) > len(case.turns) + 1:
        chat = turns_in(arm.templates.fill(case.prompt, case.values(arm.settings))) or chat
    if any(turn["role"] == "system" for turn in chat):
        raise InputError(
            f"The prompt of `{case.name}` is a chat with a system message, which `--input` cannot "
            "cut. Move that message to the arm's `system`."
        )
    if chat == ({"role": "user", "content": case.prompt},):
        return case
    return replace(case, prompt=None, turns=(*case.turns, *chat))
