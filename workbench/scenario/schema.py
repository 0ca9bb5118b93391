"""One scenario file as it is written. Any key may be left to the file that it extends."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, create_model, model_validator
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from workbench.common import limits
from workbench.common.errors import InputError, suggest
from workbench.common.validation import Strict
from workbench.evidence.design import Kind, Metric, Rule
from workbench.scenario.graders import AnyGrader
from workbench.scenario.keys import fields
from workbench.scenario.keys.descriptions import DESCRIPTIONS
from workbench.scenario.runner_table import RUNNERS, runner_class
from workbench.scenario.settings import RunnerKeys, Settings, settings_model_of_all
from workbench.wire.provider_fields import checked_extra

FORMAT = 1

_Extra = Annotated[fields.Table, AfterValidator(checked_extra)]


class ToolCallSpec(Strict):
    id: fields.Text
    name: fields.Text
    arguments: fields.Table = {}
    extra: _Extra = {}


class TurnSpec(Strict):
    """A message that comes before the prompt."""

    role: Literal["user", "assistant", "tool"]
    content: str = ""
    content_file: fields.File | None = None
    tool_calls: list[ToolCallSpec] = []
    tool_call_id: fields.Text | None = None
    extra: _Extra = {}

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.content and self.content_file:
            raise ValueError("has both `content` and `content_file`. Keep one")
        if self.tool_calls and self.role != "assistant":
            raise ValueError('only a turn with role = "assistant" can have `tool_calls`')
        if (self.role == "tool") != bool(self.tool_call_id):
            raise ValueError('role = "tool" and `tool_call_id` go together')
        return self


class CaseSpec(Strict):
    name: fields.Text
    kind: Kind = "regression"
    prompt: str | None = None
    prompt_file: fields.File | None = None
    vars: fields.Vars = {}
    turns: list[TurnSpec] = []
    follow_ups: fields.Texts = []
    images: fields.Images = []
    fixture: fields.Folder | None = None
    artifact: fields.RunPath | None = None
    cases_file: fields.File | None = None
    dataset: fields.File | None = None
    sheet: fields.Text | None = None
    rows_key: fields.Text | None = None
    columns: list[str] = []
    where: dict[str, fields.Cells] = {}
    hold_back: fields.Share | None = None
    cluster: fields.Text | None = None
    metric: Metric | None = None
    min_effect: fields.Share | None = None
    max_drop: fields.Share | None = None
    defect_rate: fields.DefectRate | None = None
    min_pass: fields.MinPass | None = None
    wants_refusal: bool = False
    recording: fields.File | None = None
    live_from: fields.Positive | None = None
    graders: list[AnyGrader] = []

    @property
    def rows_file(self) -> Path | None:
        return self.dataset or self.cases_file

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.prompt is not None and self.prompt_file:
            raise ValueError("has both `prompt` and `prompt_file`. Keep one")
        if self.cases_file and self.dataset:
            raise ValueError(
                "has both `dataset` and `cases_file`. Keep `dataset` for one verdict on all the "
                "rows, or `cases_file` for a verdict on each"
            )
        of_rows = [key for key in ("where", "sheet", "rows_key", "columns") if getattr(self, key)]
        if of_rows and not self.rows_file:
            key = of_rows[0]
            raise ValueError(f"`{key}` chooses rows of a `dataset`. Add one, or remove `{key}`")
        for key in ("hold_back", "cluster"):
            if getattr(self, key) and not self.dataset:
                raise ValueError(f"`{key}` is for the rows of a `dataset`. Add one, or remove it")
        if bool(self.recording) != bool(self.live_from):
            raise ValueError(
                "`recording` and `live_from` go together: the file of steps, and the first step "
                "that is not answered from it"
            )
        if self.recording and self.rows_file:
            raise ValueError("a `recording` is of one input. Remove it, or the file of rows")
        if self.metric == "length" and self.artifact:
            raise ValueError('metric = "length" measures the reply. Remove it, or `artifact`')
        if self.min_pass and not self.graders:
            raise ValueError(
                'has a `min_pass` but no graders. Add one, such as { not_contains = "sorry" }'
            )
        if not self.graders and self.metric == "score":
            raise ValueError('has no graders to score. Add one, such as { not_contains = "sorry" }')
        return self


class Experiment(Strict):
    """How a scenario is run and judged."""

    budget_usd: fields.Dollars | None = None
    budget_runs: fields.Whole | None = None
    runs: Annotated[int, Field(ge=1, le=limits.RUNS)] | None = None
    concurrency: Annotated[int, Field(ge=1, le=limits.CONCURRENCY)] = 8
    rule: Rule = "sequential"
    alpha: Annotated[fields.Number, Field(ge=1e-6, le=0.5)] = 0.05
    beta: Annotated[fields.Number, Field(ge=1e-6, le=0.5)] = 0.10
    min_effect: fields.Share = 0.3
    max_drop: fields.Share = 0.5
    defect_rate: fields.DefectRate | None = None
    timeout_s: fields.Seconds = 600.0
    production_model: fields.Text | None = None
    system_is_a_copy: bool = False
    isolate: bool = False
    # For the gate: all that a program depends on, from the top of the repository. None is anything.
    depends_on: fields.Texts | None = None


class ImproveKeys(RunnerKeys):
    """The model that reads failures and writes fixes."""

    timeout_s: fields.Seconds = 300.0

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if not self.model:
            raise ValueError("takes no setting from the arms. Give it its own `model`")
        if not runner_class(self.runner).can_judge:
            raise ValueError("must name a model. To test what a program proposes, use `--try`")
        self.refuse_unread()
        return self


class ScenarioFile(Settings, Experiment):
    format: Literal[1] = 1
    id: fields.Text | None = None
    extends: fields.File | None = None
    baseline: Settings | None = None
    proposed: Settings | None = None
    grid: dict[str, list[Any]] | None = None
    improve: ImproveKeys | None = None
    case: list[CaseSpec] = []

    @property
    def arm_keys(self) -> set[str]:
        """The keys at its top that are for the arms."""
        of_the_file = ScenarioFile.model_fields.keys() - Settings.model_fields.keys()
        return self.model_fields_set - of_the_file


def scenario_file_model(runners: Iterable[str]) -> type[ScenarioFile]:
    """`ScenarioFile` with these runners' keys, at its top and in its arms."""
    return _with_arm_keys(settings_model_of_all(runners))


@cache
def _with_arm_keys(arm: type[Settings]) -> type[ScenarioFile]:
    arms: dict[str, Any] = dict.fromkeys(("baseline", "proposed"), (arm | None, None))
    # With `arm` among the bases, so that the runners' validators apply at the top too.
    bases: Any = (ScenarioFile, arm, Experiment)
    model: type[ScenarioFile] = create_model("ScenarioFile", __base__=bases, **arms)
    return model


class _ForToml(GenerateJsonSchema):
    """TOML has no null, and a key's name needs no title."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return {key: x for key, x in super().default_schema(schema).items() if x is not None}

    def field_title_should_be_set(self, schema: CoreSchema | Any) -> bool:
        return False


def scenario_schema() -> dict[str, Any]:
    """The JSON Schema of a scenario file, for editors."""
    schema = scenario_file_model(RUNNERS).model_json_schema(schema_generator=_ForToml)
    for table, described in DESCRIPTIONS.items():
        keys = (schema if table == "ScenarioFile" else schema["$defs"][table])["properties"]
        for key, description in described.items():
            keys[key].setdefault("description", description)
    return {"$schema": _ForToml.schema_dialect, **schema, "title": "Workbench scenario"}


def keys_explained(keys: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Each key's schema in every table that has it, by its path. Raises InputError.

    A key may be given by its name, or by a path such as `gateway.replace`.
    """
    schema = scenario_schema()
    known = dict(_keys_in(schema, schema["$defs"], ""))
    found: dict[str, dict[str, Any]] = {}
    for key in keys:
        if not (paths := [path for path in known if f".{path}".endswith(f".{key}")]):
            names = dict.fromkeys(path.rpartition(".")[2] for path in known)
            raise InputError(f"A scenario has no key `{key}`. {suggest(key, names, 'keys')}")
        found |= {path: known[path] for path in paths}
    return found


def _keys_in(
    table: dict[str, Any], tables: dict[str, Any], above: str
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The path and schema of every key. One that holds a table lists that table's `keys`."""
    for key, entry in table["properties"].items():
        item = entry.get("items") or entry.get("additionalProperties") or entry
        name = item.get("$ref", "").rpartition("/")[2] if isinstance(item, dict) else ""
        if "properties" not in (inner := tables.get(name, {})):
            yield above + key, entry
            continue
        inside = {x: each.get("description") for x, each in inner["properties"].items()}
        own = {"description": entry.get("description"), "type": entry.get("type", "object")}
        yield above + key, own | {"keys": inside}
        if key not in ("baseline", "proposed", "providers"):  # Their keys are those above them.
            yield from _keys_in(inner, tables, f"{above}{key}.")
