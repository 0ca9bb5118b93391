"""`<rubric>.calibration.json`: how a judge did on its examples."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from workbench.common.errors import InputError
from workbench.common.text import read_bytes, read_text, shown
from workbench.evidence.design import Outcome
from workbench.graders.examples import CLASSES, example_files, input_of, likeness, values_of
from workbench.graders.judge_keys import JudgeSpec
from workbench.graders.report_card import EXAMPLES_NEEDED, ReportCard, sharpness, sorted_by_length
from workbench.scenario.graders import GraderSpec
from workbench.wire.table import USUAL_API

_Share = Annotated[float, Field(ge=0, le=1, strict=True)]
# What a record rests on, and what to call each in a message.
_RESTS_ON = {
    "rubricSha256": "the rubric",
    "criteria": "the criteria",
    "model": "the model",
    "runner": "the runner",
    "api": "`api`",
    "threshold": "`threshold`",
    "filled": "the {{names}} that are filled in",
    "params": "`params`",
    "fixtures": "the examples",
    "examplesSha256": "the examples",
}


class _Accuracy(BaseModel):
    pass_: _Share = Field(alias="pass")
    fail: _Share


class _Measured(BaseModel):
    accuracy: _Accuracy
    fixtures: dict[str, int] = {}
    different: dict[str, int] = {}  # The examples without their copies, if it says.


def _read(file: Path) -> _Measured | None:
    try:
        return _Measured.model_validate_json(read_text(file)) if file.exists() else None
    except (InputError, ValidationError):
        return None


def sharpness_of(judge: GraderSpec) -> float:
    """The `sharpness` that a judge's record shows. It is 1 with no record, as no verdict is due."""
    assert isinstance(judge, JudgeSpec)
    if not (measured := _read(judge.record_file)):
        return 1
    examples, shares = (
        measured.fixtures | measured.different,
        measured.accuracy.model_dump(by_alias=True),
    )
    tried = {kind: max(examples.get(kind, 0), 1) for kind in CLASSES}
    return sharpness((round(shares[kind] * tried[kind]), tried[kind]) for kind in CLASSES)


class JudgeRecord:
    """Reads and writes one judge's record, and says whether it still fits the judge."""

    def __init__(self, spec: GraderSpec, values: Mapping[str, str]) -> None:
        assert isinstance(spec, JudgeSpec) and spec.model
        self._spec = spec
        self.file = spec.record_file
        self._files = files = example_files(spec)
        texts = [sorted(map(_content, files[each])) for each in CLASSES]
        rubric = read_text(spec.judge) if spec.judge else spec.rubric_text
        self.basis: dict[str, Any] = {
            "rubricSha256": _sha256(rubric.encode()),
            "criteria": [each.model_dump() for each in spec.criteria] or None,
            # A model file's folder differs from one clone to the next.
            "model": Path(spec.model).name if spec.model.endswith(".gguf") else spec.model,
            "runner": "claude-p" if spec.runner == "claude" else spec.runner,
            "api": None if spec.api == USUAL_API else spec.api,
            "threshold": spec.threshold,
            # Only the names, as cases with other values share the record.
            "filled": [name for name in spec.names_used if name in values] or None,
            "params": spec.params or None,
            "fixtures": {each: len(files[each]) for each in CLASSES},
            "examplesSha256": _sha256(json.dumps(texts).encode()),
        }

    @property
    def lacking(self) -> str | None:
        """What to add before the judge can be calibrated."""
        for each in CLASSES:
            if not self.basis["fixtures"][each]:
                folder = shown(self._spec.examples_folder / each)
                return (
                    f"has no example that should {each}. List some under `should_{each}`, or put "
                    f"them in {folder}/ as .md files"
                )
        return None

    @cached_property
    def _different(self) -> dict[Outcome, list[Path]]:
        """Its examples of each kind, without their copies."""
        return {kind: [*{likeness(x): x for x in self._files[kind]}.values()] for kind in CLASSES}

    @property
    def counts(self) -> list[int]:
        """How many different examples should pass, and how many fail."""
        # A record from another tool holds without its examples, and says how many there were.
        if not any(self._files.values()) and (measured := _read(self.file)):
            stale = self._changed(json.loads(read_text(self.file)))
            return [0 if stale else measured.fixtures.get(kind, 0) for kind in CLASSES]
        return [len(self._different[kind]) for kind in CLASSES]

    @property
    def too_few(self) -> str | None:
        """Why it may give no verdict, as the rest of a sentence that starts with its name."""
        good, bad = self.counts
        if min(good, bad) >= EXAMPLES_NEEDED:
            return None
        return (
            f"has too few different examples: {good:,} that should pass and {bad:,} that should "
            f"fail, and a verdict needs {EXAMPLES_NEEDED} of each"
        )

    @property
    def longer_kind(self) -> Outcome | None:
        """The kind whose examples are the longer, if length alone sorts them."""
        good, bad = ([len(read_text(x).strip()) for x in self._different[k]] for k in CLASSES)
        if min(len(good), len(bad)) < EXAMPLES_NEEDED:
            return None
        return sorted_by_length(good, bad, self._spec.min_accuracy)

    @property
    def clash(self) -> str:
        """What to say if a judge that differs from this one needs the same file."""
        if self._spec.judge:
            return (
                "shares its rubric with a judge that has other settings or examples, and a rubric "
                "has one record. Give it its own copy of the rubric"
            )
        return (
            f"shares its record, {shown(self.file)}, with a judge that has another rubric, other "
            "settings or other examples. Give it a `name` of its own"
        )

    def fault(self) -> str | None:
        """Why the judge may not grade, as the rest of a sentence that starts with its name."""
        if not self.file.exists():
            where = "" if self._spec.judge else f", so there is no {shown(self.file)}"
            return self.lacking or f"has not been calibrated{where}"
        if not (measured := _read(self.file)):
            return f"has a record that cannot be read, {shown(self.file)}"
        if changed := self._changed(json.loads(read_text(self.file))):
            where = "" if self._spec.judge else f" {shown(self.file)} was written"
            return f"has a stale calibration, as {' and '.join(changed)} changed since{where}"
        least = self._spec.min_accuracy
        weak = [
            f"{int(share * 100)}% of the examples that should {each}"
            for each, share in measured.accuracy.model_dump(by_alias=True).items()
            if share < least
        ]
        return f"is right on {' and '.join(weak)}, and needs {least:.0%}" if weak else None

    def write(self, card: ReportCard) -> None:
        record = {
            **{key: value for key, value in self.basis.items() if value is not None},
            "ranAt": datetime.now(UTC).isoformat(timespec="seconds").replace("+00:00", "Z"),
            "different": {kind: tried for kind, (_, tried) in card.counts.items()},
            "accuracy": {kind: right / tried for kind, (right, tried) in card.counts.items()},
        }
        self.file.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")

    def _changed(self, stored: dict[str, Any]) -> list[str]:
        same = {key for key, value in self.basis.items() if stored.get(key) == value}
        # A record from another tool hashes the rubric with its line ends, and only counts the
        # examples, which need not be at hand.
        rubric = self._spec.judge
        if rubric and stored.get("rubricSha256") == _sha256(read_bytes(rubric)):
            same.add("rubricSha256")
        if "examplesSha256" not in stored:
            same |= {"examplesSha256", "filled"}
            if not any(self.basis["fixtures"].values()):
                same.add("fixtures")
        return list(dict.fromkeys(name for key, name in _RESTS_ON.items() if key not in same))


def _content(example: Path) -> list[str]:
    content = [read_text(example), input_of(example) or ""]
    if values := values_of(example):
        content.append(json.dumps(values, sort_keys=True))
    return content


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
