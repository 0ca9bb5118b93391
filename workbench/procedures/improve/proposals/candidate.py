"""A possible fix: its name, its claim, and what it changes. All of it can be stored as JSON."""

from dataclasses import dataclass, field, replace
from typing import Any

from workbench.scenario.keys.chat import looks_like_a_chat
from workbench.scenario.model import Arm, Case, join_prompts
from workbench.scenario.settings import GatewayKeys, Replacement
from workbench.scenario.writing.new_files import NewFiles, Table


@dataclass(frozen=True)
class ArmChange:
    """All that sets an arm apart from the baseline. What is None or empty stays as it is."""

    system: str | None = None  # The whole text, with its {{names}}. So is the template.
    template: str | None = None
    vars: dict[str, str] = field(default_factory=dict)
    max_tokens: int | None = None
    params: dict[str, Any] = field(default_factory=dict)  # The gateway's, if the arm has one.
    # For the gateway's `replace`, after the baseline's own: an old text and its new one.
    replacements: tuple[tuple[str, str], ...] = ()
    # The cases, by their written names, that send `template` in place of their own prompt.
    rewords: tuple[str, ...] = ()

    def applied_to(self, baseline: Arm) -> Arm:
        """The arm to run. It sends what the arm that `as_table` describes would send."""
        settings, keys = baseline.settings, baseline.settings.model_keys
        own: Table = {"vars": {**settings.vars, **self.vars}} if self.vars else {}
        of_model: Table = {"params": keys.params | self.params} if self.params else {}
        if self.max_tokens:
            of_model["max_tokens"] = self.max_tokens
        if self.replacements:
            of_model["replace"] = self._all_replacements(baseline)
        own |= of_model if keys is settings else {"gateway": keys.model_copy(update=of_model)}
        return replace(
            baseline,
            settings=settings.model_copy(update=own),
            system=baseline.system if self.system is None else join_prompts([self.system]),
            template=baseline.template if self.template is None else self.template,
            rewordings={name: Case(name, "target", None, ()) for name in self.rewords},
        )

    def as_table(self, baseline: Arm, files: NewFiles, name: str) -> Table:
        """Its `[proposed]` table. The prompt files are planned in `files`, named after `name`."""
        settings = baseline.settings
        table: Table = {"vars": self.vars} if self.vars else {}
        if self.system is not None:
            text = join_prompts([self.system]) + "\n"
            table["system"] = [files.add("prompts", name, ".md", text)] if text.strip() else []
            if settings.skills and not settings.installs_skills:
                table["skills"] = []  # Their text is in the system prompt already.
        if self.template is not None:
            suffix = ".json" if looks_like_a_chat(self.template) else ".md"
            table["template"] = files.add("prompts", f"input {name}", suffix, self.template)
        of_model: Table = {"params": self.params} if self.params else {}
        if self.max_tokens:
            of_model["max_tokens"] = self.max_tokens
        if self.replacements:
            of_model["replace"] = [x.model_dump() for x in self._all_replacements(baseline)]
        if of_model and settings.model_keys is not settings:
            return table | {"gateway": of_model}
        return table | of_model

    def _all_replacements(self, baseline: Arm) -> list[Replacement]:
        gateway = baseline.settings.model_keys
        before = gateway.replace if isinstance(gateway, GatewayKeys) else []
        return [*before, *(Replacement(old=old, new=new) for old, new in self.replacements)]


@dataclass(frozen=True)
class Candidate:
    name: str  # No other candidate of its search has it.
    claim: str  # One sentence, as a hypothesis has. It quotes no row, so it can be committed.
    change: ArmChange  # It includes the change of the leader that it was built on.
    # The cases, by name, whose answers its prompts give away. Its screening leaves them out.
    quotes: tuple[str, ...] = ()
    adds: str = ""  # If it was built on a leader: the part of its claim that is its own.
