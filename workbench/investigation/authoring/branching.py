"""Makes the next hypothesis from one that exists: a small file that changes one thing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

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
from workbench.notebook.file import add_hypothesis
from workbench.scenario.model import Arm, Scenario, join_prompts
from workbench.scenario.settings import GatewayKeys
from workbench.scenario.writing.editing import case_as_written
from workbench.scenario.writing.new_files import NewFiles, Table, case_file


@dataclass(frozen=True)
class BranchField:
    """One thing to ask of a person, with its present value."""

    label: str
    value: str = ""
    example: str = ""
    long: bool = False


@dataclass
class _Draft(NewFiles):
    """The new scenario, as a branch fills it in."""

    arm: Table = field(default_factory=dict)
    model: Table = field(default_factory=dict)  # With a gateway, these keys go under it.
    cases: list[Table] = field(default_factory=list)

    def add_prompt(self, text: str, suffix: str) -> str:
        return self.add("prompts", self.file.stem, suffix, text.rstrip() + "\n")


@dataclass(frozen=True)
class Branch:
    """One kind of change to the arm under test."""

    name: str
    does: str
    asks: list[BranchField]
    fill: Callable[..., None]  # Takes the parent, a draft, and an answer to each field.
    parent: Scenario

    def write(self, claim: str, *answers: str) -> Hypothesis:
        """Writes a file that extends the parent, with the change in its proposed arm."""
        if answers[0].strip() == self.asks[0].value.strip():
            raise InputError(f"The {self.name} is as it was, so there would be nothing to test.")
        # The paths in a case start from this folder. `case_file` refuses a file that is not TOML.
        draft = _Draft.named_after(claim, case_file(self.parent).parent, self.parent.root)
        self.fill(self.parent, draft, *answers)
        has_gateway = isinstance(self.parent.tested.settings.model_keys, GatewayKeys)
        model = {"gateway": draft.model or None} if has_gateway else draft.model
        keys = {"extends": draft.path(self.parent.file), "proposed": draft.arm | model}
        with draft.saved(keys | {"case": draft.cases}) as scenario:
            check_runnable(scenario)
            return add_hypothesis(claim, scenario)


def branches_from(parent: Scenario) -> dict[str, Branch]:
    """The kinds of change that make sense for this scenario, by name."""
    return {kind[0]: Branch(*kind, parent) for kind in _kinds(parent)}


def _kinds(parent: Scenario) -> Iterator[tuple[str, str, list[BranchField], Callable[..., None]]]:
    settings = parent.tested.settings
    keys = settings.model_keys
    if settings.system or not isinstance(keys, GatewayKeys):
        prompt = BranchField("Prompt", join_prompts([*map(read_text, settings.system)]), long=True)
        yield "prompt", "edit the system prompt", [prompt], _prompt
    if isinstance(keys, GatewayKeys):
        old = BranchField("Replace", example="Be brief.")
        new = BranchField("With", example="Be very brief.")
        yield "wording", "replace words in the program's own system prompts", [old, new], _wording
    if settings.template:
        template = BranchField("Template", read_text(settings.template), long=True)
        yield "template", "edit the user message", [template], _template

    model = BranchField("Model", keys.model or "")
    price = BranchField("Price", example=f"optional: {PRICE_EXAMPLE}")
    yield "model", "see whether another model does better", [model, price], _model

    margin = "10%" if any(case.row for case in parent.cases) else "25%"
    asks = [model, price, BranchField("Pass rate may drop by", margin)]
    yield "cheaper model", "see whether another model is about as good", asks, _cheaper_model

    now = ", ".join(toml_lines(keys.params).splitlines())
    parameters = BranchField("Parameters", now, "temperature = 0.2, top_p = 0.9")
    yield "parameters", "change sampling", [parameters], _parameters

    now = name_within(parent.root, settings.fixture) if settings.fixture else ""
    fixture = BranchField("Fixture", now, "fixtures/long-transcript")
    yield "fixture", "start from other files", [fixture], _fixture


def _prompt(parent: Scenario, draft: _Draft, text: str) -> None:
    draft.arm["system"] = [draft.add_prompt(text, ".md")]


def _wording(parent: Scenario, draft: _Draft, old: str, new: str) -> None:
    earlier = parent.tested.settings.model_keys.model_dump()["replace"]
    draft.model["replace"] = [*earlier, {"old": old, "new": new}]


def _template(parent: Scenario, draft: _Draft, text: str) -> None:
    file = parent.tested.settings.template
    assert file
    draft.arm["template"] = draft.add_prompt(text, file.suffix)


def _model(parent: Scenario, draft: _Draft, model: str, price: str = "") -> None:
    draft.model["model"] = model.strip()
    if price.strip():
        draft.model["price"] = parse_price(price)


def _cheaper_model(parent: Scenario, draft: _Draft, model: str, price: str, margin: str) -> None:
    if len(set(map(_all_but_the_model, parent.arms.values()))) > 1:
        raise InputError(
            "This hypothesis changes the prompt or its parameters, so the two models would not "
            "get the same. Adopt it first, or branch from one that changes neither."
        )
    _model(parent, draft, model, price)
    guard = {"kind": "regression", "max_drop": parse_share(margin)}
    guard |= dict.fromkeys(("min_effect", "defect_rate"))
    graded = (name for name, case in parent.written_cases.items() if not case.metric)
    tables = [case_as_written(parent, name) for name in graded]
    draft.cases = [table | guard for table in tables if table.get("graders")]
    if not draft.cases:
        raise parent.error("no case has a grader to say what is as good. Add one first.")


def _all_but_the_model(arm: Arm) -> str:
    keys = arm.settings.model_keys
    replaced = (keys.replace, keys.tool_results) if isinstance(keys, GatewayKeys) else None
    return repr((arm.system, arm.template, keys.params, replaced))


def _parameters(parent: Scenario, draft: _Draft, typed: str) -> None:
    draft.model["params"] = parse_parameters(typed)


def _fixture(parent: Scenario, draft: _Draft, folder: str) -> None:
    draft.arm["fixture"] = draft.path(parent.root / folder.strip())
