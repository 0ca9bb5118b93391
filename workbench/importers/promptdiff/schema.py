"""A promptdiff scenario file as it is written."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from workbench.common import limits
from workbench.common.errors import InputError
from workbench.common.text import WrittenDecimal, read_text, shown
from workbench.common.validation import Strict
from workbench.evidence.design import Kind
from workbench.scenario.keys import fields
from workbench.scenario.settings import TAKEN_AS_FREE, Price, VariableName, is_loopback

ARMS = ("baseline", "proposed")
# Per type of grader: the keys of which it needs one, and its other keys.
_GRADER_KEYS = {
    "text": (("contains", "notContains", "regex"), ()),
    "json": (("assert",), ()),
    "command": (("command",), ("cwd", "timeoutMs", "expectExitCode", "passEnv")),
    "judge": (("rubric",), ("model", "runner", "baseUrl", "minAccuracy")),
    "file": (("file",), ("name", "cwd", "timeoutMs", "passEnv")),
}
_KEY_VARIABLE = "OPENAI_API_KEY"


def _javascript(pattern: str) -> str:
    import regress

    try:
        regress.Regex(pattern)
    except (regress.RegressError, UnicodeError) as error:
        raise ValueError(f"`{pattern}` is not a valid JavaScript pattern: {error}") from None
    if "\b" in pattern:
        raise ValueError("holds a backspace. In JSON, write a word boundary as \\\\b")
    return pattern


def _tool_names(value: object) -> object:
    """Splits a list of tools. A name may carry a rule with spaces in it, as in `Bash(git *)`."""
    return re.findall(r"[^\s,(]+(?:\([^)]*\))?", value) if isinstance(value, str) else value


RunnerName = Literal["claude-p", "openai"]
Runs = Annotated[int, Field(ge=1, le=limits.RUNS)]
Skills = list[fields.FileOrFolder]


class Table(Strict):
    model_config = ConfigDict(alias_generator=to_camel)

    @model_validator(mode="before")
    @classmethod
    def _without_remarks(cls, data: Any) -> Any:
        """Drops nulls, and the keys that people use as comments, since JSON has none."""
        if not isinstance(data, dict):
            return data
        return {
            key: value
            for key, value in data.items()
            if value is not None
            and key not in ("description", "comment")
            and not key.startswith(("_", "$", "//"))
        }


class ModelTable(Table):
    model: fields.Text | None = None
    runner: RunnerName | None = None
    base_url: fields.Text | None = None


class ArmKeysTable(ModelTable):
    skills: Skills | None = None


class GraderTable(ModelTable):
    type: Literal["text", "json", "command", "judge", "file"] = "file"
    contains: fields.Texts = []
    not_contains: fields.Texts = []
    regex: list[Annotated[fields.Text, AfterValidator(_javascript)]] = []
    assertions: fields.Texts = Field([], alias="assert")
    command: fields.Text | None = None
    cwd: fields.Text | None = None
    timeout_ms: fields.Seconds = 120_000
    expect_exit_code: Annotated[int, Field(ge=0, le=255)] = 0
    pass_env: list[VariableName] = []  # Workbench's own.
    rubric: fields.File | None = None
    min_accuracy: Annotated[fields.Number, Field(ge=0, le=1)] = 0.9
    file: fields.File | None = None
    name: fields.Text | None = None

    @model_validator(mode="after")
    def _one_type(self) -> Self:
        given = self.model_dump(by_alias=True, exclude_unset=True, exclude={"type"})
        needed, others = _GRADER_KEYS[self.type]
        if self.type == "file" and not (self.file and self.name):
            raise ValueError("needs a `type` (text, json, command or judge), or `file` and `name`")
        if stray := sorted(given.keys() - {*needed, *others}):
            raise ValueError(f"`{stray[0]}` does not go with a {self.type} grader. Remove it")
        if not any(given.get(key) for key in needed):
            raise ValueError(f"checks nothing. Fill in `{'` or `'.join(needed)}`")
        if self.type == "judge" and not self.model:
            raise ValueError("needs the judge's own `model`. Add it")
        return self


class Render(Table):
    vars: fields.Vars = {}


class Sandbox(Table):
    root: Annotated[Path, Field(strict=False)] = Path(".promptdiff/runs")
    seed: fields.Folder | None = None
    keep: bool = False


class Shared(Table):
    """Keys that may stand at the top of the file, or in a case."""

    name: fields.Text | None = None
    prompt: str | None = None
    prompt_file: fields.File | None = None
    images: fields.Files = []
    grader: GraderTable | None = None
    render: Render | None = None
    runs: Runs | None = None
    mode: Literal["text", "artifact"] | None = None
    tools: Annotated[list[fields.Text], BeforeValidator(_tool_names)] | None = None
    add_dirs: list[fields.Folder] | None = None


class CaseTable(Shared):
    kind: Kind | None = None
    seed: fields.Folder | None = None


class PromptdiffFile(Shared, ModelTable):
    agent: fields.File | None = None
    skills: Skills | None = None
    baseline_skills: Skills | None = None
    proposed_skills: Skills | None = None
    baseline: ArmKeysTable | None = None
    proposed: ArmKeysTable | None = None
    timeout_ms: fields.Seconds = 600_000
    max_turns: fields.Positive | None = None
    retries: fields.Whole = 2
    max_budget_usd: fields.Dollars = Decimal(1)
    pricing: dict[str, Price] = {}
    request_params: fields.Table = {}
    sandbox: Sandbox | None = None
    delivery: Literal["inline", "install"] = "inline"
    production_model: fields.Text | None = None
    scenarios: list[CaseTable] | None = None


def model_keys(endpoint: ModelTable, file: PromptdiffFile) -> dict[str, Any]:
    """Which model answers, and at what price: the keys that arms and judges share."""
    keys: dict[str, Any] = {"model": endpoint.model, "retries": file.retries}
    if price := file.pricing.get(endpoint.model or ""):
        keys["price"] = price
    if endpoint.runner != "openai":
        return keys | {"runner": "claude", "max_run_usd": file.max_budget_usd}
    if url := endpoint.base_url or os.environ.get("OPENAI_BASE_URL"):
        keys["base_url"] = url
        if os.environ.get(_KEY_VARIABLE, "").strip():
            keys["api_key_env"] = _KEY_VARIABLE
            # The file never asked for the key, so it is no sign that this server charges.
            if is_loopback(url):
                keys.setdefault("price", TAKEN_AS_FREE)
    return keys | {"runner": "openai"}


def read_json(path: Path) -> dict[str, Any]:
    """Reads the file. An arm that is written as a list of skills is made into an object."""
    try:
        data = json.loads(
            read_text(path), parse_float=WrittenDecimal, object_pairs_hook=_no_key_twice
        )
        json.dumps(data, ensure_ascii=False, default=str).encode()  # Half a \u pair is no text.
    except RecursionError:
        raise InputError(f"{shown(path)} is nested too deeply. Flatten it.", file=path) from None
    except ValueError as error:
        raise InputError(f"{shown(path)} is not valid JSON: {error}.", file=path) from None
    if not isinstance(data, dict):
        raise InputError(
            f"{shown(path)} is no promptdiff scenario, which is one JSON object.", file=path
        )
    for arm in ARMS:
        if isinstance(data.get(arm), list):
            data[arm] = {"skills": data[arm]}
        if isinstance(data.get(arm), dict) and "skills" in data[arm] and f"{arm}Skills" in data:
            raise InputError(
                f"{shown(path)}: `{arm}` and `{arm}Skills` both list skills. Keep one.", file=path
            )
    return data


def with_flags(data: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Lays flags, in the shape of a file, over its keys. Objects merge; the rest is replaced."""
    merged = dict(data)
    for key, value in flags.items():
        both = isinstance(value, dict) and isinstance(data.get(key), dict)
        merged[key] = with_flags(data[key], value) if both else value
    return merged


def _no_key_twice(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1 and not key.startswith(("_", "//")):
            raise ValueError(f"`{key}` stands twice in one object. Keep one")
    return dict(pairs)
