"""Turns a promptdiff file, and the flags that change it, into a Scenario."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.fingerprints import digest
from workbench.common.places import name_within, root_for
from workbench.common.text import shown
from workbench.common.validation import checked
from workbench.evidence.design import ArmName
from workbench.importers.promptdiff.graders import PromptdiffTextSpec, grader_spec
from workbench.importers.promptdiff.schema import (
    ArmKeysTable,
    CaseTable,
    PromptdiffFile,
    Render,
    Shared,
    model_keys,
    read_json,
    with_flags,
)
from workbench.scenario.loading.load import Sources, check_cases
from workbench.scenario.loading.template_checks import check_names_are_bound, with_templates_checked
from workbench.scenario.model import Arm, Case, Flags, FormatWording, Scenario, join_prompts
from workbench.scenario.schema import Experiment
from workbench.scenario.settings import TAKEN_AS_FREE, Settings, settings_model

# A finding does not rest on these.
_HOUSEKEEPING = {"name", "runs", "timeoutMs", "retries", "pricing"}
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_NEVER_REPLACED = {"model", "messages", "stream", "n"}
_WORDING = FormatWording(
    vars="`render.vars`",
    prompt_file="`promptFile`",
    file_value="give its path alone as the value in `render.vars`",
    use_jinja='use a TOML scenario with `templates = "jinja"`',
    use_turns="use a TOML scenario",
    second_arm="`proposedSkills`",
    proposed="proposed",
    target='"kind": "target"',
    fixes={
        "model": 'Add one, as in "model": "NAME".',
        "max_run_usd": "`maxBudgetUsd` must be above 0 for Claude Code, even on a subscription.",
        "price": (
            'Add `"pricing": {"MODEL": {"input": 0.15, "output": 0.60}}` (or, to `run` and '
            "`calibrate`, `--price 0.15,0.60`) with its real prices, in USD per million tokens."
        ),
    },
)


def load_promptdiff(path: Path, flags: Flags) -> Scenario:
    return Promptdiff(path, flags).scenario()


class Promptdiff:
    """A promptdiff file, as the command line's flags change it."""

    def __init__(self, path: Path, flags: Flags) -> None:
        self._path, self._flags_only = path, flags.without_file
        data = {} if self._flags_only else read_json(path)
        self.file = checked(PromptdiffFile, with_flags(data, flags.keys), path)
        meaning = {key: value for key, value in data.items() if key not in _HOUSEKEEPING}
        written = json.dumps(meaning, sort_keys=True, default=str)
        self._sources = Sources({path: digest(written)} if data else {})

    def scenario(self) -> Scenario:
        file, root = self.file, root_for(self._path.parent)
        tables = self._case_tables()
        arms = {name: self._arm(name) for name in self._arm_names()}
        runners = {arm.settings.runner for arm in arms.values()}
        if "openai" in runners:
            self._refuse_agent_keys(tables)
        cases = [self._case(each, n, "claude" in runners) for n, each in enumerate(tables, 1)]
        scenario = Scenario(
            file=self._path,
            root=root,
            id=name_within(root, self._path),
            experiment=Experiment(
                runs=file.runs or 5,
                rule="contracts",
                timeout_s=file.timeout_ms / 1000,
                production_model=file.production_model,
            ),
            arms=arms,
            cases=tuple(cases),
            sources=self._sources,
            doubts=tuple(self._doubts(tables, [arm.settings for arm in arms.values()])),
            capped_per_batch=True,
            wording=_WORDING,
        )
        check_cases(scenario)
        rendered = [
            c for c, table in zip(cases, tables, strict=True) if file.render or table.render
        ]
        check_names_are_bound(replace(scenario, cases=tuple(rendered)))
        return with_templates_checked(scenario, lenient=True)

    def _arm_names(self) -> list[ArmName]:
        file = self.file
        changes_baseline = file.baseline or file.baseline_skills is not None
        takes_shared = file.skills is not None and changes_baseline
        two = file.proposed or file.proposed_skills is not None or takes_shared
        return ["baseline", "proposed"] if two else ["baseline"]

    def _arm(self, name: ArmName) -> Arm:
        file = self.file
        own: ArmKeysTable = getattr(file, name) or ArmKeysTable()
        lists = (own.skills, getattr(file, f"{name}_skills"), file.skills)
        skills = next((each for each in lists if each is not None), [])
        if file.delivery == "install":
            skills = [path.parent if path.name == "SKILL.md" else path for path in skills]
        inherited = file.model_dump(include={"model", "runner", "base_url"})
        endpoint = own.model_copy(update=inherited | own.model_dump(exclude_none=True))
        keys = model_keys(endpoint, file) | {
            "system": [file.agent] if file.agent else [],
            "skills": skills,
            "vars": self._vars(file.render),
            "fixture": file.sandbox and file.sandbox.seed,
        }
        if keys["runner"] == "claude":
            keys |= {"skill_delivery": file.delivery, "max_turns": file.max_turns}
        else:
            keys |= self._request_keys()
        settings = checked(settings_model(str(keys["runner"])), keys, self._path)
        inlined = settings.system + (skills if file.delivery == "inline" else [])
        system = join_prompts([self._sources.body(path) for path in inlined])
        return Arm(settings, system, reads_chats=False)

    def _request_keys(self) -> dict[str, Any]:
        """Splits `requestParams` into `params` and `max_tokens`, which the budget must know."""
        given = self.file.request_params
        params = {k: v for k, v in given.items() if k not in {*_NEVER_REPLACED, *_TOKEN_LIMITS}}
        limit = next((given[key] for key in _TOKEN_LIMITS if key in given), None)
        return {"params": params, "max_tokens": limit}

    def _case_tables(self) -> list[CaseTable]:
        """Each case, with the keys at the top as its defaults. Without any, those make one."""
        file = self.file
        defaults = {key: getattr(file, key) for key in Shared.model_fields}
        defaults |= {"name": None, "render": None, "runs": None}
        if not file.scenarios:
            if file.prompt is None and not file.prompt_file:
                raise self._error(
                    "there are no cases. Add `scenarios`, or a `prompt` and `grader`."
                )
            defaults["name"] = file.name or "default"
            return [CaseTable.model_construct(**defaults)]
        tables = []
        for table in file.scenarios:
            own = {key: getattr(table, key) for key in table.model_fields_set}
            asks = own.keys() & {"prompt", "prompt_file"}
            unasked = {"prompt": None, "prompt_file": None} if asks else {}
            tables.append(CaseTable.model_construct(**defaults | unasked | own))
        return tables

    def _case(self, table: CaseTable, number: int, for_claude: bool) -> Case:
        name = table.name or f"scenario-{number}"
        if (table.prompt is None) == (table.prompt_file is None):
            raise self._error(f"case `{name}` needs either `prompt` or `promptFile`. Give it one.")
        if not (table.grader or self._flags_only):
            raise self._error(f"case `{name}` has no `grader`. Add one.")
        any_reply = PromptdiffTextSpec.model_construct(name="reply")
        overrides = {"fixture": table.seed} if table.seed else {}
        return Case(
            name=name,
            kind=table.kind or ("target" if number == 1 else "regression"),
            prompt=self._sources.text(table.prompt_file) if table.prompt_file else table.prompt,
            graders=(
                grader_spec(table.grader, self.file, self._path) if table.grader else any_reply,
            ),
            vars=self._vars(table.render),
            images=tuple(map(self._sources.image, table.images)),
            overrides=overrides | (self._agent_keys(table) if for_claude else {}),
            runs=table.runs,
            prompt_file=table.prompt_file,
        )

    def _agent_keys(self, table: CaseTable) -> dict[str, Any]:
        reads_files = table.grader and table.grader.type in ("command", "file")
        needs_tools = reads_files or table.tools or self.file.delivery == "install"
        mode = table.mode or ("artifact" if needs_tools else "text")
        return {"mode": mode, "tools": table.tools, "add_dirs": table.add_dirs or []}

    def _vars(self, render: Render | None) -> dict[str, str]:
        values = dict(render.vars) if render else {}
        self._sources.note(values)
        for name, value in values.items():
            # Path.is_file raises for a value that is too long to be a file's name.
            if os.path.isfile(path := self._path.parent / value):  # noqa: PTH113
                values[name] = self._sources.text(path.resolve())
        return values

    def _refuse_agent_keys(self, tables: list[CaseTable]) -> None:
        asked = {
            '"delivery": "install"': self.file.delivery == "install",
            '"mode": "artifact"': any(table.mode == "artifact" for table in tables),
            '"tools"': any(table.tools for table in tables),
            '"addDirs"': any(table.add_dirs for table in tables),
        }
        if what := next(filter(asked.get, asked), None):
            raise self._error(
                f"the openai runner has no tools, so it cannot do {what}. "
                "Remove that, or use the claude-p runner."
            )

    def _doubts(self, tables: list[CaseTable], arms: list[Settings]) -> list[Doubt]:
        file, runners = self.file, {each.runner for each in arms}
        unused = []
        if "claude" not in runners and "max_budget_usd" in file.model_fields_set:
            unused.append("`maxBudgetUsd` limits claude-p runs; `max_tokens` limits an openai run.")
        if "openai" not in runners and file.request_params:
            unused.append("`requestParams` has no effect on the claude-p runner.")
        if any(table.grader and table.grader.min_accuracy < 0.9 for table in tables):
            unused.append("A judge has to be right 90% of the time, whatever its `minAccuracy`.")
        found = []
        if any(each.price is TAKEN_AS_FREE for each in arms):
            free = "The server on this machine is taken as free. If it bills, add `pricing`."
            found.append(Doubt("taken_as_free", free))
        return found + [Doubt("unused_key", each) for each in unused]

    def _error(self, message: str) -> InputError:
        return InputError(f"{shown(self._path)}: {message}", file=self._path)
