"""Describes an arm apart from its rows and graders, and those apart from the arm.

A fingerprint mixes the three, so it cannot say whether two scores may be compared.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from workbench.common.fingerprints import digest
from workbench.engine.setup import Setup
from workbench.evidence.design import ArmName
from workbench.procedures.arm_table import settings_in_words
from workbench.scenario.model import Arm, Case, Request, Scenario
from workbench.scenario.prompt_files import is_filled, messages, prompt_files
from workbench.scenario.rows.reading import column_name
from workbench.scenario.settings import StoredSettings
from workbench.scenario.templates.values import files_of
from workbench.store import texts
from workbench.store.database import Store
from workbench.store.versions import ArmVersion, CaseBasis

SYSTEM, PROMPT = "system", "prompt"


def version_of(
    store: Store, setup: Setup, whole: Scenario, name: ArmName, cases: dict[str, CaseBasis]
) -> ArmVersion:
    """The version of one arm. It stores the arm's prompts, with their secrets masked."""
    scenario, secrets = setup.scenario, setup.resources.secrets
    arm = scenario.arms[name]
    prompts, files = _prompts(arm, whole), prompt_files_of(arm, whole)
    sent = setup.specification.digests.request(
        Request(arm.settings, "", (), vars=arm.settings.vars)
    )
    replies = sorted(arm.replies.values())
    settings = arm.settings.model_dump(exclude_defaults=True, exclude={"folder"})
    layers = (path for path in scenario.sources if path.suffix == ".toml")
    sources = (scenario.file, *layers, *files, *files_of(arm.settings.vars), *arm.settings.paths)
    # Its requests store this wording too, and so share it.
    common = [text for case in scenario.written_cases.values() for text in arm.common_texts(case)]
    return ArmVersion(
        digest([sent, prompts, arm.settings.templates, setup.files.scripts.runs, replies]),
        secrets.hide_in(settings_in_words(settings)),
        {x: texts.keep(store, json.dumps(secrets.hide(prompts[x])), common) for x in prompts},
        names_in(scenario, files),
        names_in(scenario, sources),
        cases,
        may_change_unseen=setup.may_change_unseen(name),
    )


def bases_of(setup: Setup) -> dict[str, CaseBasis]:
    """What each case that the batch runs is scored on, by its name in the scenario file."""
    scenario, names = setup.scenario, {case.name for case in setup.design.cases}
    written: dict[str, list[Case]] = defaultdict(list)
    for name, rows in scenario.inputs_of.items():
        if name in names:
            written[rows[0].written_name] += rows
    return {name: _basis(setup, rows) for name, rows in written.items()}


def row_digests(cells: Mapping[str, str], text: str) -> tuple[str, str]:
    """Finds a row in another batch: by all its cells, or else by its input."""
    return digest(dict(cells)), digest(text)


def prompt_files_of(arm: Arm, scenario: Scenario) -> list[Path]:
    cases = scenario.written_cases.values()
    of_cases = (file.path for case in cases for file in prompt_files(arm, case).values())
    return [*arm.settings.system, *of_cases]


def names_in(scenario: Scenario, paths: Iterable[Path]) -> list[str]:
    names = (scenario.name_of(path) for path in paths)
    return list(dict.fromkeys(names))


def _prompts(arm: Arm, scenario: Scenario) -> dict[str, str]:
    """Its system prompt, and the messages that values are filled into."""
    cases = scenario.written_cases.values()
    wordings = (text for case in cases for text in _messages(arm, case, are_prompts=True))
    found = {SYSTEM: arm.system.strip("\n"), PROMPT: "\n\n".join(dict.fromkeys(wordings))}
    return {role: text for role, text in found.items() if text}


def _messages(arm: Arm, case: Case, *, are_prompts: bool) -> list[str]:
    """Those of a case's messages that belong to the arm, or those that are its input."""
    template = (arm.template or "").strip()
    return [
        text
        for text in (*messages(arm, case).values(), *case.follow_ups)
        if are_prompts == bool(case.row or text == template or is_filled(arm, case, text))
    ]


def _basis(setup: Setup, rows: Sequence[Case]) -> CaseBasis:
    case, digests = rows[0], setup.specification.digests
    arms = list(setup.scenario.arms.values())
    # A row's own values, such as its answer, count as the row and not as its graders.
    of_row = {x for x in case.vars if case.row and column_name(x) in case.row.cells}
    values = {x: value for x, value in case.values(arms[0].settings).items() if x not in of_row}
    wanted = {name: values.get(name) for name in case.names_in_graders if name not in of_row}
    graders = [
        [digests.grader(grader) for grader in case.graders],
        wanted,
        [case.artifact, case.wants_refusal, case.metric],
        setup.files.scripts.grading,
    ]
    replies = {x.settings.column for x in arms if isinstance(x.settings, StoredSettings)}

    def content(row: Case) -> str:
        own = row.row.cells.items() if row.row else ()
        values = (value for column, value in own if column not in replies)
        return "\0".join((*values, *(image.digest for image in row.images)))

    inputs = [
        _messages(arms[0], case, are_prompts=False),
        {x: value for x, value in case.vars.items() if x not in wanted and x not in of_row},
        case.replay and case.replay.digest,
        {
            x: digests.path(to) if isinstance(to, Path) else str(to)
            for x, to in case.overrides.items()
        },
        digest("\n".join(sorted(map(content, rows)))),
    ]
    only_shown = case.in_dataset and any(
        (each.name, each.side) == (case.written_name, "shown") for each in setup.design.cases
    )
    held_back = {
        number: row_digests(each.row.cells, each.row.text)
        for number, each in enumerate(rows)
        if each.row and each.held_back and each.in_dataset and not only_shown
    }
    return CaseBasis(digest(inputs), digest(graders), held_back)
