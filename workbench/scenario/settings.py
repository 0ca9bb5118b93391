"""The keys that every arm has, and the groups of keys that several runners share."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    create_model,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticKnownError

from workbench.common.validation import Strict
from workbench.scenario.keys import fields
from workbench.scenario.keys.headers import by_header, is_credential, plain_headers
from workbench.scenario.keys.tools import Tool, Tools
from workbench.scenario.runner_table import RUNNERS, runner_class
from workbench.scenario.templates.filling import TemplateStyle

Keys = TypeVar("Keys", bound="ModelChoice")

STANDARD_TIER = "standard"

_RESERVED_PARAMS = {
    "max_tokens": "set `max_tokens` beside `params`, so that the budget can allow for it",
    "max_completion_tokens": "set `max_tokens` beside `params`",
    "n": "raise `runs` instead",
    "model": "set `model` beside `params`",
    "messages": "use `system`, and a case's `turns` and `prompt`",
    "system": "set `system` beside `params`",
    "stream": "replies are always streamed",
}


def is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def tier_named(name: object) -> str:
    """The service tier that a request or a reply names. Providers have many words for the usual."""
    usual = (None, "auto", "default", "standard_only", "on_demand")
    return STANDARD_TIER if name in usual else str(name)


def _runner(value: object) -> object:
    if not (isinstance(value, str) and value in RUNNERS):
        *others, last = map(repr, RUNNERS)
        raise PydanticKnownError("literal_error", {"expected": f"{', '.join(others)} or {last}"})
    return value


def _list_runners(schema: dict[str, Any]) -> None:
    schema["enum"] = list(RUNNERS)


def _url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should start with http:// or https://, as in http://127.0.0.1:8080/v1")
    if " " in value or not value.isprintable():
        raise ValueError("holds a space or an invisible character. Remove it")
    if parts.username or parts.password:
        raise ValueError("should hold no password. Name the key's variable in `api_key_env`")
    return value


def _variable(value: str) -> str:
    if not (value.isascii() and value.isidentifier()):
        raise ValueError("should be the name of an environment variable, never the key itself")
    return value


_Variable = Annotated[str, AfterValidator(_variable)]


def _params(params: dict[str, object]) -> dict[str, object]:
    for name, fix in _RESERVED_PARAMS.items():
        if name in params:
            raise ValueError(f"should not hold `{name}`: {fix}")
    return params


class Price(Strict):
    """USD per million tokens. `input` and `output` are needed, but may be inherited."""

    input: fields.Dollars | None = None
    output: fields.Dollars | None = None
    cache_read: fields.Dollars | None = None
    cache_write: fields.Dollars | None = None


class InheritedPrice(Price):
    """A price that was written for another model. It is used only if this one is not listed."""


# For a server on this machine that nobody gave a price. It is free until a reply shows otherwise.
TAKEN_AS_FREE = Price(input=Decimal(0), output=Decimal(0))


class ModelChoice(Strict):
    """Which runner and model answer. Arms and judges both have these keys."""

    runner: Annotated[str, BeforeValidator(_runner), Field(json_schema_extra=_list_runners)] = (
        "openai"
    )
    model: fields.Text | None = None
    # Where the file that holds this table lies: a command's $WORKBENCH_SCENARIO_DIR.
    folder: SkipJsonSchema[Path] = Path()

    @model_validator(mode="after")
    def _note_folder(self, info: ValidationInfo) -> Self:
        if "folder" in self.model_fields_set and info.context:
            raise ValueError("unknown key `folder`. Did you mean `fixture`?")
        if info.context:
            self.__dict__["folder"] = fields.folder_of(info)
            if self.model_file:
                # A name that is no file stays as it is: a server may call a model that.
                with suppress(OSError, RuntimeError):
                    file = self.folder / self.model_file.expanduser()
                    self.__dict__["model"] = str(file.resolve(strict=True))
        return self

    @property
    def model_file(self) -> Path | None:
        """The model as a path, if it is written as a file of weights."""
        if self.model and self.model.endswith(".gguf") and not self.read_as(EndpointKeys).base_url:
            return Path(self.model)
        return None

    def read_as(self, keys: type[Keys]) -> Keys:
        """These settings as another model has them. Keys that only it has take their defaults."""
        if isinstance(self, keys):
            return self
        given = self.model_fields_set & keys.model_fields.keys()
        return keys.model_construct(**{key: getattr(self, key) for key in given})


class EndpointKeys(ModelChoice):
    """For a runner that reaches its model over HTTP."""

    base_url: Annotated[str, AfterValidator(_url)] | None = None
    api_key_env: _Variable | None = None
    retries: fields.Whole = 4


class HeaderKeys(EndpointKeys):
    """For a runner that sends its own HTTP requests."""

    auth: Literal["bearer"] | None = None
    headers: Annotated[dict[str, str], AfterValidator(plain_headers)] = {}
    headers_env: Annotated[dict[str, _Variable], AfterValidator(by_header)] = {}

    @property
    def secret_variables(self) -> list[str]:
        """The variables whose values go to the endpoint, and must go nowhere else."""
        return list(filter(None, [self.api_key_env, *self.headers_env.values()]))

    @property
    def is_keyless_and_local(self) -> bool:
        """Whether it is a server on this machine that asks for no key, and so seems to be free."""
        has_key = self.api_key_env or any(map(is_credential, self.headers_env))
        return is_loopback(self.base_url or "") and not has_key


class TokenKeys(ModelChoice):
    """For a runner that is billed by the token."""

    max_tokens: fields.Positive | None = None
    price: Price | None = None


class ChatKeys(TokenKeys):
    """For a runner that writes the request to the model itself."""

    params: Annotated[fields.Table, AfterValidator(_params)] = {}

    @property
    def tier(self) -> str:
        """The service tier that `params` ask for."""
        if self.params.get("speed") == "fast":
            return "fast"
        return tier_named(self.params.get("service_tier"))


class OpenAIKeys(ModelChoice):
    """For a runner that speaks either of OpenAI's APIs."""

    api: Literal["chat", "responses"] = "chat"


class RunLimitKeys(ModelChoice):
    """For a runner whose calls Workbench cannot count in advance."""

    max_run_usd: fields.Dollars | None = None


class ConversationKeys(RunLimitKeys):
    """For a runner whose run may take several steps, because of tools or follow-ups."""

    tool: Tools = []
    max_turns: fields.Positive | None = None


class ModelSettings(OpenAIKeys, RunLimitKeys, ChatKeys, HeaderKeys):
    """The keys that a judge may give to its runner."""


class Settings(ModelChoice):
    """The keys that every arm has. A runner with keys of its own subclasses this."""

    # A change under the gate may not edit these: they decide who gets the API key, or what may
    # run beside it. A header can tell a proxy where to pass the key on to.
    guarded_keys: ClassVar[tuple[str, ...]] = (
        "runner",
        "base_url",
        "api_key_env",
        "auth",
        "headers",
        "headers_env",
    )

    system: fields.Files = []
    template: fields.File | None = None
    templates: TemplateStyle = "plain"
    fixture: fields.Folder | None = None
    vars: fields.Vars = {}
    skills: list[fields.FileOrFolder] = []

    @property
    def installs_skills(self) -> bool:
        """Whether `skills` are copied to the run's folder, and not added to the system prompt."""
        return False

    @property
    def model_keys(self) -> ModelChoice:
        """The table that says which model answers: the arm's gateway, or else its own keys."""
        gateway: ModelChoice | None = getattr(self, "gateway", None)
        return gateway or self

    @property
    def paths(self) -> list[Path]:
        """Every file and folder that a key names, apart from the fixture."""
        values = [value for key, value in self if key not in ("folder", "fixture")]
        items = [item for each in values for item in (each if isinstance(each, list) else [each])]
        items += [file for tool in self.scripted_tools for file in tool.files]
        return [item for item in items if isinstance(item, Path)]

    @property
    def scripted_tools(self) -> list[Tool]:
        """The tools whose calls the scenario answers."""
        return list(getattr(self, "tool", ()))

    def for_artifacts(self) -> Self:
        """The settings to use when a case grades a file that the run must write."""
        return self

    def for_judging(self) -> Self:
        """The settings to use when the runner is a judge."""
        return self

    def with_overrides(self, overrides: Mapping[str, Any]) -> "Settings":
        """With a case's own values. Those that its runner ignores still count in a fingerprint."""
        if not overrides:
            return self
        if overrides.keys() <= type(self).model_fields.keys():
            return self.model_copy(update=overrides)
        return self.read_as(any_runner_settings()).model_copy(update=overrides)


class HttpSettings(Settings, ConversationKeys, ChatKeys, HeaderKeys):
    """An arm that sends its own requests to a provider's API."""


class OpenAISettings(HttpSettings, OpenAIKeys):
    """An arm on one of OpenAI's APIs, at OpenAI or elsewhere."""


class ProgramSettings(Settings):
    """An arm that runs the user's own code. Editing one of its `files` makes a finding stale."""

    files: fields.Globs = []


def settings_model(runner: str) -> type[Settings]:
    """The model whose fields are the keys that this runner reads."""
    model: type[Settings] = runner_class(runner).settings_model
    return model


def judge_settings(keys: ModelSettings) -> Settings:
    """The settings of a judge's runner, taken from the table that describes the judge."""
    given = keys.model_fields_set & ModelSettings.model_fields.keys()
    model = settings_model(keys.runner)
    return model.model_construct(**{key: getattr(keys, key) for key in given}).for_judging()


def any_runner_settings() -> type[Settings]:
    """A model with every runner's keys. A file is read with it, as another may name the runner."""
    return _combined(tuple(dict.fromkeys(map(settings_model, RUNNERS))))


@cache
def _combined(models: tuple[type[Settings], ...]) -> type[Settings]:
    parents = {parent for model in models for parent in model.__mro__[1:]}
    bases = tuple(model for model in reversed(models) if model not in parents)
    combined = create_model("Settings", __base__=bases, __doc__="One arm's setup.")
    for model in models:
        for key, field in model.model_fields.items():
            if field.is_required():
                raise TypeError(f"{model.__name__}.{key} needs a default: files may leave it out.")
            if field.annotation != combined.model_fields[key].annotation:
                raise TypeError(f"{model.__name__}.{key} has another type in another runner.")
    return combined
