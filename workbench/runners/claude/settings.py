"""The keys of the `claude` runner."""

from typing import Literal, Self

from workbench.scenario.keys import fields
from workbench.scenario.settings import EndpointKeys, RunLimitKeys, Settings, TokenKeys


class ClaudeSettings(Settings, RunLimitKeys, TokenKeys, EndpointKeys):
    guarded_keys = (*Settings.guarded_keys, "tools", "user_settings")

    mode: Literal["text", "artifact"] | None = None
    tools: list[fields.Text] | None = None
    max_turns: fields.Positive | None = None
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
