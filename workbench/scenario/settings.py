"""The keys of an arm, and those that it shares with judges and gateways."""

import ipaddress
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cache
from inspect import get_annotations
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticKnownError

from workbench.common.text import series
from workbench.common.validation import Strict, one_of
from workbench.scenario.keys import fields
from workbench.scenario.keys.headers import by_header, is_credential, plain_headers
from workbench.scenario.keys.tools import Tools
from workbench.scenario.runner_table import RUNNERS, runner_class
from workbench.scenario.templates.filling import TemplateStyle
from workbench.wire.table import PROVIDERS, USUAL_API, apis_of

STANDARD_TIER = "standard"

# The keys of a runner that writes the requests of a conversation itself.
CHAT_KEYS = ("max_tokens", "price", "params", "tool", "max_turns", "max_run_usd", "pass_env")
_HEADER_KEYS = ("auth", "headers", "headers_env")
_READ_BY_ALL = (
    "runner",
    "model",
    "folder",
    "system",
    "template",
    "templates",
    "fixture",
    "vars",
    "skills",
)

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
        raise PydanticKnownError("literal_error", {"expected": series(map(repr, RUNNERS), "or")})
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


VariableName = Annotated[str, AfterValidator(_variable)]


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


class ModelKeys(Strict):
    """Which model answers, where, and at what price. Arms, judges and gateways have these keys."""

    runner: Annotated[str, BeforeValidator(_runner), Field(json_schema_extra=_list_runners)] = (
        "openai"
    )
    model: fields.Text | None = None
    folder: fields.OwnFolder = Path()
    base_url: Annotated[str, AfterValidator(_url)] | None = None
    api_key_env: VariableName | None = None
    retries: fields.Whole = 4
    auth: Literal["bearer"] | None = None
    headers: Annotated[dict[str, str], AfterValidator(plain_headers)] = {}
    headers_env: Annotated[dict[str, VariableName], AfterValidator(by_header)] = {}
    max_tokens: fields.Positive | None = None
    price: Price | None = None
    params: Annotated[fields.Table, AfterValidator(_params)] = {}
    free_params: list[fields.Text] = []

    @model_validator(mode="after")
    def _find_model_file(self, info: ValidationInfo) -> Self:
        if "folder" in self.model_fields_set and info.context:
            raise ValueError("unknown key `folder`. Did you mean `fixture`?")
        if info.context and self.model_file:
            # A name that is no file stays as it is: a server may call a model that.
            with suppress(OSError, RuntimeError):
                file = self.folder / self.model_file.expanduser()
                self.__dict__["model"] = str(file.resolve(strict=True))
        return self

    @classmethod
    def keys_read(cls) -> frozenset[str]:
        """The keys that have an effect in this kind of table."""
        return frozenset(cls.model_fields)

    @property
    def model_file(self) -> Path | None:
        """The model as a path, if it is written as a file of weights."""
        if self.model and self.model.endswith(".gguf") and not self.base_url:
            return Path(self.model)
        return None

    @property
    def secret_variables(self) -> list[str]:
        """The variables whose values go to the endpoint, and must go nowhere else."""
        return list(filter(None, [self.api_key_env, *self.headers_env.values()]))

    @property
    def is_keyless_and_local(self) -> bool:
        """Whether it is a server on this machine that asks for no key, and so seems to be free."""
        has_key = self.api_key_env or any(map(is_credential, self.headers_env))
        return is_loopback(self.base_url or "") and not has_key

    @property
    def tier(self) -> str:
        """The service tier that `params` ask for."""
        if self.params.get("speed") == "fast":
            return "fast"
        return tier_named(self.params.get("service_tier"))


class RunnerKeys(ModelKeys):
    """The keys of an arm or a judge. A gateway lacks these two, as it only passes calls on."""

    api: Annotated[str, one_of(apis_of("openai"))] = USUAL_API
    max_run_usd: fields.Dollars | None = None

    def refuse_unread(self) -> None:
        """Raises ValueError if one of these keys was given, and its runner has no use for it."""
        given = self.model_fields_set & RunnerKeys.model_fields.keys()
        if unread := sorted(given - settings_model(self.runner).keys_read()):
            raise ValueError(f"the {self.runner} runner does not use `{unread[0]}`. Remove it")


class Settings(RunnerKeys):
    """One arm's setup. A runner's subclass adds its own keys, and lists those that it shares."""

    # Which of these keys the runner reads, besides `_READ_BY_ALL`. The loader refuses the others,
    # so they keep their defaults.
    shared_keys: ClassVar[tuple[str, ...]] = ()
    # Those of `_READ_BY_ALL` that could have no effect on its replies.
    unread_keys: ClassVar[tuple[str, ...]] = ()
    # A change under the gate may not edit these: they decide who gets the API key, or what may
    # run beside it. A header can tell a proxy where to pass the key on to. `free_params` is taken
    # on trust by the cap.
    guarded_keys: ClassVar[tuple[str, ...]] = (
        "runner",
        "base_url",
        "api_key_env",
        "auth",
        "headers",
        "headers_env",
        "free_params",
    )

    tool: Tools = []
    max_turns: fields.Positive | None = None
    system: fields.Files = []
    template: fields.File | None = None
    templates: TemplateStyle = "plain"
    fixture: fields.Folder | None = None
    vars: fields.Vars = {}
    skills: list[fields.FileOrFolder] = []
    # The code that a program runs. Editing one of these makes a finding stale.
    files: fields.Globs = []
    # Variables that its program or its tools would otherwise not get.
    pass_env: list[VariableName] = []

    @classmethod
    @cache
    def keys_read(cls) -> frozenset[str]:
        subclasses = cls.__mro__[: cls.__mro__.index(Settings)]
        own = {key for each in subclasses for key in get_annotations(each)}
        read = {*_READ_BY_ALL, *cls.shared_keys, *own}.difference(cls.unread_keys)
        return frozenset(read & cls.model_fields.keys())

    @property
    def texts(self) -> list[str]:
        """The texts in its keys that a case's values are filled into."""
        return [text for tool in self.tool for text in tool.templates]

    @property
    def usual_prompt(self) -> str | None:
        """What stands for the prompt of a case that has none, if its keys say what to send."""
        return None

    @property
    def installs_skills(self) -> bool:
        """Whether `skills` are copied to the run's folder, and not added to the system prompt."""
        return False

    @property
    def model_keys(self) -> ModelKeys:
        """The table that says which model answers: the arm's gateway, or else its own keys."""
        gateway: ModelKeys | None = getattr(self, "gateway", None)
        return gateway or self

    @property
    def paths(self) -> list[Path]:
        """Every file and folder that a key names, apart from the fixture."""
        values = [value for key, value in self if key not in ("folder", "fixture")]
        items = [item for each in values for item in (each if isinstance(each, list) else [each])]
        items += [file for tool in self.tool for file in tool.files]
        return [item for item in items if isinstance(item, Path)]

    def with_its_code(self) -> Self:
        """With the files that its program is found to use added to `files`."""
        return self

    def values_given(self, values: Mapping[str, str]) -> Mapping[str, str]:
        """Those of a case's values that its runner takes as they are, beside the prompts."""
        return {}

    def keys_from(self, folder: Path) -> dict[str, str]:
        """Those of its keys that are text and yet name a file, as `folder` would spell them."""
        return {}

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
        given = {key: getattr(self, key) for key in self.model_fields_set}
        return settings_model_of_all(RUNNERS).model_construct(**given | dict(overrides))


class HttpSettings(Settings):
    """An arm that sends its own requests to a provider's API."""

    shared_keys: ClassVar[tuple[str, ...]] = (
        *CHAT_KEYS,
        "base_url",
        "api_key_env",
        "retries",
        "free_params",
        *_HEADER_KEYS,
    )


class OpenAISettings(HttpSettings):
    """An arm on one of OpenAI's APIs, at OpenAI or elsewhere."""

    shared_keys = (*HttpSettings.shared_keys, "api")


class StoredSettings(Settings):
    """An arm whose replies a file already holds."""

    unread_keys = ("model", "system", "skills", "fixture")

    column: fields.Text | None = Field(None, description="The column that holds the replies.")
    file: fields.File | None = Field(
        None,
        description="The file with that column, if it is not the dataset. Its rows are matched "
        "to the dataset's by `name`, or else by their input.",
    )


def settings_model(runner: str) -> type[Settings]:
    """The model of this runner's settings. It imports the runner."""
    model: type[Settings] = runner_class(runner).settings_model
    return model


def runner_settings(table: ModelKeys) -> Settings:
    """The settings of the runner that a table names, such as a judge's or a gateway's."""
    model = settings_model(table.runner)
    if isinstance(table, model):
        return table
    given = table.model_fields_set & model.keys_read()
    if not isinstance(table, Settings):
        given &= RunnerKeys.model_fields.keys()
    return model.model_construct(**{key: getattr(table, key) for key in given})


def settings_model_of_all(runners: Iterable[str]) -> type[Settings]:
    """A model with the keys of all these runners, to read a file whose arms may use any of them."""
    return _combined(tuple(dict.fromkeys([Settings, *map(settings_model, runners)])))


@cache
def _combined(models: tuple[type[Settings], ...]) -> type[Settings]:
    parents = {parent for model in models for parent in model.__mro__[1:]}
    bases = tuple(model for model in reversed(models) if model not in parents)
    combined = create_model("Settings", __base__=bases, __doc__="One arm's setup.")
    combined.shared_keys = tuple(key for model in models for key in model.shared_keys)
    combined.unread_keys = ()
    for model in models:
        for key, field in model.model_fields.items():
            if field.is_required():
                raise TypeError(f"{model.__name__}.{key} needs a default: files may leave it out.")
            if field.annotation != combined.model_fields[key].annotation:
                raise TypeError(f"{model.__name__}.{key} has another type in another runner.")
    return combined


class Replacement(Strict):
    old: fields.Text
    new: str


class ResultReplacement(Strict):
    tool: fields.Text
    result: str


class ProviderKeys(ModelKeys):
    """One endpoint that a gateway passes a program's calls on to."""

    runner: Annotated[str, one_of([*PROVIDERS, "local"])] = "openai"
    folder: Annotated[fields.OwnFolder, Field(exclude=True)] = Path()
    base_url_env: VariableName | None = None
    embedding_price: fields.Dollars | None = None
    replace: list[Replacement] = []

    @field_validator("retries")
    @classmethod
    def _no_retries(cls, value: int) -> int:
        raise ValueError("is not used: the program's own SDK retries a call. Remove it")

    def priced_at(self, model: str | None) -> str | None:
        """The address whose listed prices hold for this model, or None for the provider's own."""
        return self.base_url


def _provider_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise ValueError("should be a name of letters, digits, `-` and `_`")
    return name


class GatewayKeys(ProviderKeys):
    """Passes a program's calls on to its providers, so that each is capped and recorded."""

    providers: dict[Annotated[str, AfterValidator(_provider_name)], ProviderKeys] = {}
    tool_results: list[ResultReplacement] = []

    @field_validator("tool_results")
    @classmethod
    def _one_for_each_tool(cls, given: list[ResultReplacement]) -> list[ResultReplacement]:
        if len({each.tool for each in given}) < len(given):
            raise ValueError("names a tool twice. Give each tool one result")
        return given

    @property
    def tables(self) -> dict[str, ProviderKeys]:
        """Its own keys and each further provider's, by the name of their table."""
        named = {f"gateway.providers.{name}": each for name, each in self.providers.items()}
        return {"gateway": self, **named}

    @property
    def secret_variables(self) -> list[str]:
        further = (name for each in self.providers.values() for name in each.secret_variables)
        return [*super().secret_variables, *further]
