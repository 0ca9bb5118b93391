"""The keys that set up an arm, and which runner reads which."""

import ipaddress
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema

from workbench.common.validation import Strict
from workbench.scenario import fields

RunnerName = Literal["openai", "anthropic", "claude", "command", "local"]

_ANY = {"runner", "model", "system", "fixture", "vars", "skills", "folder"}
_CHAT = _ANY | {"max_tokens", "price", "params"}
_HTTP = _CHAT | {"base_url", "api_key_env", "retries"}
_AGENT = {"mode", "tools", "max_turns", "skill_delivery", "user_settings", "add_dirs", "effort"}
KEYS_READ: dict[RunnerName, set[str]] = {
    "openai": _HTTP,
    "anthropic": _HTTP,
    "local": _CHAT,
    "claude": (_HTTP - {"params"}) | _AGENT | {"max_run_usd"},
    "command": _ANY | {"command", "files", "max_run_usd"},
}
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


class ModelSettings(Strict):
    """Which model answers. Arms and judges share these keys."""

    runner: RunnerName = "openai"
    model: fields.Text | None = None
    base_url: Annotated[str, AfterValidator(_url)] | None = None
    api_key_env: Annotated[str, AfterValidator(_variable)] | None = None
    max_tokens: fields.Positive | None = None
    max_run_usd: fields.Dollars | None = None
    price: Price | None = None
    params: Annotated[fields.Table, AfterValidator(_params)] = {}
    retries: fields.Whole = 4
    # Where the file that holds this table lies: a command's $WORKBENCH_SCENARIO_DIR.
    folder: SkipJsonSchema[Path] = Path()

    @model_validator(mode="after")
    def _note_folder(self, info: ValidationInfo) -> Self:
        if "folder" in self.model_fields_set and info.context:
            raise ValueError("unknown key `folder`. Did you mean `fixture`?")
        if info.context:
            self.__dict__["folder"] = fields.folder_of(info)
            if self.model and self.model.endswith(".gguf") and not self.base_url:
                # Otherwise it may be a server's name for a model. The local runner says if not.
                with suppress(OSError, RuntimeError):
                    file = self.folder / Path(self.model).expanduser()
                    self.__dict__["model"] = str(file.resolve(strict=True))
        return self


class Settings(ModelSettings):
    """One arm's setup."""

    system: fields.Files = []
    fixture: fields.Folder | None = None
    vars: fields.Vars = {}
    command: fields.Text | None = None
    files: fields.Globs = []
    mode: Literal["text", "artifact"] | None = None
    tools: list[fields.Text] | None = None
    max_turns: fields.Positive | None = None
    effort: fields.Text | None = None
    skills: list[fields.FileOrFolder] = []
    skill_delivery: Literal["inline", "install"] = "inline"
    add_dirs: list[fields.Folder] = []
    user_settings: bool = False
