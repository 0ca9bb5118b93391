"""Lets a message advise a fix in the keys of the file's own format."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from workbench.common.errors import SetupError


@dataclass(frozen=True)
class FormatWording:
    """How a file's format spells what a message may advise. These are TOML's spellings."""

    vars: str = "`vars`"
    prompt_file: str = "`prompt_file`"
    file_value: str = 'write `vars = { NAME = { file = "…" } }`'
    use_jinja: str = 'set `templates = "jinja"`'
    use_turns: str = "put it in a `prompt_file`, or use `turns`"
    second_arm: str = "a [proposed] table"
    proposed: str = "[proposed]"
    target: str = 'kind = "target"'
    # By the key of a SetupError, what to say in place of its fix.
    fixes: Mapping[str, str] = field(default_factory=dict)

    def explain(self, error: SetupError) -> str:
        if error.key and error.key in self.fixes:
            return f"{error.cause} {self.fixes[error.key]}".strip()
        return str(error)
