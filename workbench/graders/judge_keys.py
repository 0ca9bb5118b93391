"""The keys of a judge: its rubric, its model, and where its examples and its record lie."""

import re
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)

from workbench.common.text import one_line, read_text
from workbench.common.validation import Strict
from workbench.evidence.design import Outcome
from workbench.scenario.grader_table import SELECTED_BY
from workbench.scenario.graders import Copier, GraderSpec, Weight
from workbench.scenario.keys import fields
from workbench.scenario.runner_table import runner_class
from workbench.scenario.settings import RunnerKeys

_SUFFIXES = (".md", ".txt")
_LONGEST_STEM = 50


def _words(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty. Say what passes and what fails")
    if len(text.split()) == 1 and text.strip().endswith(_SUFFIXES):
        raise ValueError(f'holds the text itself. For a rubric in a file, write `judge = "{text}"`')
    return text.strip()


def _rubric_file(value: object, locate: ValidatorFunctionWrapHandler) -> object:
    try:
        return locate(value)
    except ValidationError:
        if not isinstance(value, str) or value.count(" ") < 2 or Path(value).suffix in _SUFFIXES:
            raise
        raise ValueError(
            f"there is no file `{one_line(value, 60)}`. Give the path of a file that holds the "
            'text, or write the text as `rubric = "..."` in place of `judge`'
        ) from None


def _number(value: object) -> float:
    """Reads a threshold. A whole number stays an int, as calibrations and digests hold it."""
    if type(value) is int:
        return value
    if isinstance(value, Decimal | float):
        return float(value)
    raise ValueError("should be a number, with no quotes")


_Words = Annotated[str, AfterValidator(_words)]


class Criterion(Strict):
    text: _Words
    weight: Weight = 1.0


def _as_criterion(value: object) -> object:
    return {"text": value} if isinstance(value, str) else value


_TEXT_OR_TABLE = {
    "type": ["string", "object"],
    "properties": {
        "text": {"type": "string", "description": "What the judge checks."},
        "weight": {"type": "number", "exclusiveMinimum": 0, "description": "How much it counts."},
    },
    "required": ["text"],
    "additionalProperties": False,
}
_Criterion = Annotated[Criterion, BeforeValidator(_as_criterion), WithJsonSchema(_TEXT_OR_TABLE)]
_Threshold = Annotated[
    float, PlainValidator(_number), WithJsonSchema({"type": "number", "minimum": 0, "maximum": 5})
]


class JudgeSpec(GraderSpec, RunnerKeys):
    selected_by = SELECTED_BY["judge"]
    asks_model = True

    judge: Annotated[fields.File, WrapValidator(_rubric_file)] | None = None
    rubric: _Words | None = None
    criteria: list[_Criterion] = []
    # The lowest mark from 2 to 5 that passes; with `criteria`, the lowest share of them.
    threshold: _Threshold | None = None
    min_accuracy: Annotated[fields.Number, Field(ge=0.9, le=1)] = 0.9
    timeout_s: fields.Seconds = 120.0

    @property
    def examples_folder(self) -> Path:
        """Where its examples lie when the scenario lists none."""
        return self._named_after.with_suffix(".fixtures")

    @property
    def record_file(self) -> Path:
        return self._named_after.with_name(f"{self._named_after.name}.calibration.json")

    @property
    def _named_after(self) -> Path:
        """Its rubric file, or else its name as a path beside the scenario file that holds it."""
        return self.judge or self.folder / _file_stem(self.name or "")

    @cached_property
    def rubric_text(self) -> str:
        return read_text(self.judge).strip() if self.judge else self.rubric or ""

    @property
    def templates(self) -> list[str]:
        return [*super().templates, self.rubric_text, *(each.text for each in self.criteria)]

    @property
    def files_read(self) -> list[Path]:
        return [self.judge] if self.judge else []

    @property
    def files_beside(self) -> list[Path]:
        return [self.examples_folder, self.record_file]

    @property
    def key_variables(self) -> list[str]:
        return self.secret_variables

    @property
    def examples(self) -> dict[Outcome, list[Path]]:
        return {
            outcome: listed or sorted((self.examples_folder / outcome).glob("*.md"))
            for outcome, listed in super().examples.items()
        }

    @property
    def doubt_as_a_score(self) -> str | None:
        if self.threshold or self.criteria:
            return None
        return (
            "says only pass or fail, so it scores 1 or 0. For a graded score, give it a "
            "`threshold` from 2 to 5, or `criteria`."
        )

    def as_table(self, to: Copier) -> dict[str, Any]:
        if not self.judge:
            for path in filter(Path.exists, self.files_beside):
                to.copy_beside(path)
        return super().as_table(to)

    @model_validator(mode="after")
    def _has_one_rubric(self) -> Self:
        if self.judge and self.rubric:
            raise ValueError("has both a `judge` file and a `rubric`. Keep one")
        if not self.judge and not _file_stem(self.name or ""):
            raise ValueError(
                'a judge with no rubric file needs a name, such as `name = "tone"`. Its examples '
                "then go in tone.fixtures/ and its record in tone.calibration.json"
            )
        return self

    @model_validator(mode="after")
    def _threshold_fits(self) -> Self:
        if self.threshold is None:
            return self
        if self.criteria and not 0 < self.threshold <= 1:
            raise ValueError(
                "with `criteria`, `threshold` is the weighted share that must be met. Give a "
                "number above 0 and up to 1, such as 0.75"
            )
        if not self.criteria and not (type(self.threshold) is int and 2 <= self.threshold <= 5):
            raise ValueError(
                "`threshold` is the lowest of the judge's marks from 1 to 5 that passes. Give a "
                "whole number from 2 to 5"
            )
        return self

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if not self.model:
            raise ValueError("a judge takes no setting from the arms. Give it its own `model`")
        if not runner_class(self.runner).can_judge:
            raise ValueError("a judge is a model. To grade with a program, use a `command` grader")
        self.refuse_unread()
        return self


def _file_stem(name: str) -> str:
    return "-".join(re.findall(r"\w+", name.lower()))[:_LONGEST_STEM]
