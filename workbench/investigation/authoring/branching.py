"""Makes the next hypothesis from one that exists: a small file that changes one thing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from workbench.common.errors import InputError
from workbench.common.places import name_within
from workbench.common.text import read_text
from workbench.common.toml_writer import toml_lines
from workbench.investigation.authoring.answers import check_runnable
from workbench.investigation.authoring.typed_values import (
    PRICE_EXAMPLE,
    parse_parameters,
    parse_price,
    parse_share,
)
from workbench.notebook.entries import Hypothesis
from workbench.notebook.hypotheses import add_hypothesis
from workbench.scenario.gateway import GatewayKeys
from workbench.scenario.model import Arm, Scenario, join_prompts
from workbench.scenario.settings import Settings
from workbench.scenario.writing.editing import case_as_written
from workbench.scenario.writing.new_files import NewFiles, Table, case_file, free_path


@dataclass(frozen=True)
class BranchField:
    """One thing to ask of a person, with its present value."""

    label: str
    value: str = ""
    example: str = ""
    long: bool = False


@dataclass
class _BranchFiles(NewFiles):
    """The new scenario, as a branch fills it in."""

    arm: Table = field(default_factory=dict)
    model: Table = field(default_factory=dict)  # With a gateway, these keys go under it.
    cases: list[Table] = field(default_factory=list)

    def add_prompt(self, text: str, suffix: str) -> str:
        return self.add("prompts", self.file.stem, suffix, text.rstrip() + "\n")


@dataclass(frozen=True)
class Branch(ABC):
    """One kind of change to the arm under test."""

    name: ClassVar[str]
    does: ClassVar[str]

    parent: Scenario

    @property
    def applies(self) -> bool:
        return True

    @property
    @abstractmethod
    def asks(self) -> list[BranchField]: ...

    @abstractmethod
    def _fill(self, draft: _BranchFiles, answers: tuple[str, ...]) -> None: ...

    def write(self, claim: str, *answers: str) -> Hypothesis:
        """Writes a file that extends the parent, with the change in its proposed arm."""
        if answers[0].strip() == self.asks[0].value.strip():
            raise InputError(f"The {self.name} is as it was, so there would be nothing to test.")
        # The paths in a case start from this folder. `case_file` refuses a file that is not TOML.
        draft = _BranchFiles(free_path(case_file(self.parent).parent, claim, ".toml"))
        self._fill(draft, answers)
        model = {"gateway": draft.model or None} if self._gateway else draft.model
        keys = {"extends": draft.path(self.parent.file), "proposed": draft.arm | model}
        with draft.saved(keys | {"case": draft.cases}) as scenario:
            check_runnable(scenario)
            return add_hypothesis(claim, scenario)

    @property
    def _settings(self) -> Settings:
        return list(self.parent.arms.values())[-1].settings

    @property
    def _gateway(self) -> GatewayKeys | None:
        keys = self._settings.model_keys
        return keys if isinstance(keys, GatewayKeys) else None


class _PromptBranch(Branch):
    name, does = "prompt", "edit the system prompt"

    @property
    def applies(self) -> bool:
        return not self._gateway or bool(self._settings.system)

    @property
    def asks(self) -> list[BranchField]:
        text = join_prompts([read_text(path) for path in self._settings.system])
        return [BranchField("Prompt", text, long=True)]

    def _fill(self, draft: _BranchFiles, answers: tuple[str, ...]) -> None:
        draft.arm["system"] = [draft.add_prompt(answers[0], ".md")]


class _WordsBranch(Branch):
    name, does = "wording", "replace words in the program's own system prompts"

    @property
    def applies(self) -> bool:
        return bool(self._gateway)

    @property
    def asks(self) -> list[BranchField]:
        return [
            BranchField("Replace", example="Be brief."),
            BranchField("With", example="Be very brief."),
        ]

    def _fill(self, draft: _BranchFiles, answers: tuple[str, ...]) -> None:
        earlier = [each.model_dump() for each in self._gateway.replace] if self._gateway else []
        draft.model["replace"] = [*earlier, {"old": answers[0], "new": answers[1]}]


class _TemplateBranch(Branch):
    name, does = "template", "edit the user message"

    @property
    def applies(self) -> bool:
        return bool(self._settings.template)

    @property
    def asks(self) -> list[BranchField]:
        return [BranchField("Template", read_text(self._file), long=True)]

    def _fill(self, draft: _BranchFiles, answers: tuple[str, ...]) -> None:
        draft.arm["template"] = draft.add_prompt(answers[0], self._file.suffix)

    @property
    def _file(self) -> Path:
        assert self._settings.template
        return self._settings.template


class _ModelBranch(Branch):
    name, does = "model", "see whether another model does better"

    @property
    def asks(self) -> list[BranchField]:
        price = BranchField("Price", example=f"optional: {PRICE_EXAMPLE}")
        return [BranchField("Model", self._settings.model_keys.model or ""), price]

    def _fill(self, draft: _BranchFiles, answers: tuple[str, ...]) -> None:
        draft.model["model"] = answers[0].strip()
        if len(answers) > 1 and answers[1].strip():
            draft.model["price"] = parse_price(answers[1])


class _CheaperModelBranch(_ModelBranch):
    name, does = "cheaper model", "see whether another model is about as good"

    @property
    def asks(self) -> list[BranchField]:
        margin = "10%" if any(case.row for case in self.parent.cases) else "25%"
        return [*super().asks, BranchField("Pass rate may drop by", margin)]

    def _fill(self, draft: _BranchFiles, answers: tuple[str, ...]) -> None:
        if len(set(map(_all_but_the_model, self.parent.arms.values()))) > 1:
            raise InputError(
                "This hypothesis changes the prompt or its parameters, so the two models would not "
                "get the same. Adopt it first, or branch from one that changes neither."
            )
        super()._fill(draft, answers)
        guard = {"kind": "regression", "max_drop": parse_share(answers[2])}
        guard |= dict.fromkeys(("min_effect", "defect_rate"))
        graded = (name for name, case in self.parent.written_cases.items() if not case.metric)
        tables = [case_as_written(self.parent, name) for name in graded]
        draft.cases = [table | guard for table in tables if table.get("graders")]
        if not draft.cases:
            raise self.parent.error("no case has a grader to say what is as good. Add one first.")


def _all_but_the_model(arm: Arm) -> str:
    keys = arm.settings.model_keys
    replaced = keys.replace if isinstance(keys, GatewayKeys) else None
    return repr((arm.system, arm.template, keys.params, replaced))


class _ParametersBranch(Branch):
    name, does = "parameters", "change sampling"

    @property
    def asks(self) -> list[BranchField]:
        now = ", ".join(toml_lines(self._settings.model_keys.params).splitlines())
        return [BranchField("Parameters", now, "temperature = 0.2, top_p = 0.9")]

    def _fill(self, draft: _BranchFiles, answers: tuple[str, ...]) -> None:
        draft.model["params"] = parse_parameters(answers[0])


class _FixtureBranch(Branch):
    name, does = "fixture", "start from other files"

    @property
    def asks(self) -> list[BranchField]:
        fixture = self._settings.fixture
        now = name_within(self.parent.root, fixture) if fixture else ""
        return [BranchField("Fixture", now, "fixtures/long-transcript")]

    def _fill(self, draft: _BranchFiles, answers: tuple[str, ...]) -> None:
        draft.arm["fixture"] = draft.path(self.parent.root / answers[0].strip())


def branches_from(parent: Scenario) -> dict[str, Branch]:
    """The kinds of change that make sense for this scenario, by name."""
    kinds = (
        _PromptBranch,
        _WordsBranch,
        _TemplateBranch,
        _ModelBranch,
        _CheaperModelBranch,
        _ParametersBranch,
        _FixtureBranch,
    )
    return {kind.name: branch for kind in kinds if (branch := kind(parent)).applies}
