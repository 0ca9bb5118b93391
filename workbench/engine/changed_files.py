"""Sorts the files that a gated change touches, by what each could do to a program's runs."""

import re
from contextlib import suppress
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import name_within
from workbench.common.text import read_text
from workbench.scenario.model import Arm, Scenario
from workbench.scenario.scripts import looks_like_a_script, programs_of, scripts_named
from workbench.store import replays, runs, steps
from workbench.store.database import Store
from workbench.wire.reading import messages_of

# Any other prose may be a prompt, or a passage that the program retrieves.
_ABOUT_THE_REPOSITORY = re.compile(
    r"(readme|changelog|contributing|licen[sc]e|authors|code_of_conduct)(\.(md|rst|txt))?",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"\$?\{+[^{}]*\}+|\$\w+|%\(\w+\)s")
_TELLING = 8  # A shorter text may stand in a prompt by chance.
_RUNS_READ = 20


def is_known_to_have_run(scenario: Scenario) -> bool:
    """Whether files changed, and each is a document or a script that its own side starts."""
    return any(arm.changed_files for arm in scenario.arms.values()) and all(
        file in _scripts(arm) or _is_a_document(file, top, scenario, arm)
        for top, arm in zip(scenario.copies, scenario.arms.values(), strict=False)
        for file in arm.changed_files
    )


def open_to_tools(store: Store, scenario: Scenario, batch: int) -> list[str]:
    """Names the changed files that a tool may use: all but prompts and the likes of README.md.

    A program's own prompt is known by having been sent to the model, in each side's version.
    """
    found = set()
    for top, (name, arm) in zip(scenario.copies, scenario.arms.items(), strict=False):
        files = [x for x in arm.changed_files if x.exists() and x not in scenario.sources]
        files = [x for x in files if not _is_a_document(x, top, scenario, arm)]
        prompts = _live_prompts(store, batch, name) if files else set()
        found |= {name_within(top, x) for x in files if not _was_sent(x, prompts)}
    return sorted(found)


def _scripts(arm: Arm) -> list[Path]:
    named = [x for program in programs_of(arm.settings) for x in scripts_named(*program)]
    return [*named, *(arm.settings.files if dict(arm.settings).get("function") else [])]


def _is_a_document(file: Path, top: Path, scenario: Scenario, arm: Arm) -> bool:
    """Whether it is a README or the like at the top, and the scenario does not name it."""
    if file in scenario.sources or any(map(file.is_relative_to, arm.settings.paths)):
        return False
    return bool(_ABOUT_THE_REPOSITORY.fullmatch(str(file.relative_to(top))))


def _live_prompts(store: Store, batch: int, arm: str) -> set[str]:
    """The system and user messages that some of the arm's runs put to the model."""
    numbers = replays.one_run_of_each_input(store, batch, arm, _RUNS_READ)
    made = (step for number in numbers for step in steps.of_run(store, runs.get(store, number)))
    sent = (message for step in made if not step.replayed for message in messages_of(step.request))
    return {" ".join(x.text.split()) for x in sent if x.role in ("system", "user")}


def _was_sent(file: Path, prompts: set[str]) -> bool:
    """Whether one message holds all of a file that is no code, apart from its placeholders."""
    with suppress(InputError):
        if file.is_file() and not looks_like_a_script(file):
            parts = [" ".join(x.split()) for x in _PLACEHOLDER.split(read_text(file))]
            is_telling = max(map(len, parts)) >= _TELLING
            return is_telling and any(all(x in prompt for x in parts) for prompt in prompts)
    return False
