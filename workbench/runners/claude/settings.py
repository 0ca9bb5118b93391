"""The keys of the `claude` runner."""

from typing import Literal, Self

from workbench.scenario.keys import fields
from workbench.scenario.model import Request
from workbench.scenario.settings import Settings


class ClaudeSettings(Settings):
    shared_keys = (
        "base_url",
        "api_key_env",
        "retries",
        "max_tokens",
        "price",
        "max_turns",
        "max_run_usd",
        "pass_env",
    )
    guarded_keys = (*Settings.guarded_keys, "tools", "user_settings")

    mode: Literal["text", "artifact"] | None = None
    tools: list[fields.Text] | None = None
    effort: fields.Text | None = None
    skill_delivery: Literal["inline", "install"] = "inline"
    add_dirs: list[fields.Folder] = []
    user_settings: bool = False
    _is_judge: bool = False

    @property
    def installs_skills(self) -> bool:
        return self.skill_delivery == "install"

    def for_artifacts(self) -> Self:
        # Without tools, Claude Code could never write the file that a case grades.
        return self if self.mode else self.model_copy(update={"mode": "artifact"})

    def for_judging(self) -> Self:
        judge = self.model_copy(update={"mode": "text"})
        judge._is_judge = True
        return judge

    @property
    def is_judge(self) -> bool:
        return self._is_judge


def settings_of(request: Request) -> ClaudeSettings:
    """The settings of a request that the `claude` runner was given."""
    assert isinstance(request.settings, ClaudeSettings)
    return request.settings
