"""The keys of `[gateway]`: where a program's model calls go, and what is changed in them."""

from typing import Annotated

from pydantic import field_validator

from workbench.common.validation import Strict, one_of
from workbench.scenario.keys import fields
from workbench.scenario.settings import ModelKeys
from workbench.wire.table import PROVIDERS


class Replacement(Strict):
    old: fields.Text
    new: str


class GatewayKeys(ModelKeys):
    """Passes a program's calls on to one endpoint, so that each is capped and recorded."""

    runner: Annotated[str, one_of([*PROVIDERS, "local"])] = "openai"
    replace: list[Replacement] = []

    @field_validator("retries")
    @classmethod
    def _no_retries(cls, value: int) -> int:
        raise ValueError("is not used: the program's own SDK retries a call. Remove it")
