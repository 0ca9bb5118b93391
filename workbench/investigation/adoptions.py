"""What has become of each adoption: whether the baseline still has its change.

Every view takes its answer from here.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from workbench.common.errors import InputError
from workbench.common.next_steps import NextStep
from workbench.common.text import read_text
from workbench.evidence.design import BASELINE
from workbench.investigation.scenarios import Current, Scenarios, requests_of
from workbench.notebook.entries import Adoption, Finding, Hypothesis, Notebook
from workbench.scenario.difference import Line, Presence, presence_in, sections_of, toned
from workbench.scenario.model import Scenario
from workbench.scenario.prompt_files import messages

FateName = Literal[
    "waiting",  # Its edits by hand are still to be made.
    "as_adopted",  # The baseline is the winner, with any fixes that were adopted on top of it.
    "kept",  # The baseline has its change and other edits, such as another clone's adoption.
    "edited",  # The baseline was edited, and has a part of its change or may have it.
    "dropped",
]


@dataclass(frozen=True)
class Fate:
    """An adoption, and what today's baseline has of it."""

    adoption: Adoption
    name: FateName
    # If the baseline has changed since: the batch that ran it as it is now.
    checked_by: str | None = None

    @property
    def is_exact(self) -> bool:
        return self.name == "as_adopted"

    @property
    def holds(self) -> bool:
        """Whether the baseline has the change, and has been run as it is now."""
        return self.is_exact or (self.name == "kept" and bool(self.checked_by))


def fates_of(
    book: Notebook, scenarios: Scenarios, renamed: Mapping[str, str] | None = None
) -> list[Fate]:
    """The newest adoption of each hypothesis and cell, oldest first.

    `renamed` gives today's file for a name that a scenario had before.
    """
    of_cells = {(x.finding, x.cell): x for x in book.adoption if x.cell}
    fates = []
    for adoption in sorted(
        [*book.adoption_of.values(), *of_cells.values()], key=lambda each: each.at
    ):
        if finding := book.finding_of.get(adoption.finding):
            hypothesis = book.by_id.get(adoption.hypothesis or "")
            # A fix's own file is often deleted once it is adopted. Those that it extended are left.
            files = [
                *([hypothesis.scenario] if hypothesis else []),
                (renamed or {}).get(finding.scenario, finding.scenario),
                *filter(_is_a_scenario, adoption.files),
            ]
            current = next((x for x in map(scenarios.get, files) if x.scenario), Current())
            fates.append(fate_of(adoption, book, current, real_scenario(hypothesis, scenarios)))
    return fates


def real_scenario(hypothesis: Hypothesis | None, scenarios: Scenarios) -> Current | None:
    """The scenario that a fix is adopted into, if its own file has only copies of the prompts."""
    return scenarios.get(hypothesis.copied_from) if hypothesis and hypothesis.copied_from else None


def fate_of(adoption: Adoption, book: Notebook, current: Current, real: Current | None) -> Fate:
    """What the user's baseline has of the adoption: that of `real`, if `current` is a copy."""
    return _in_real(adoption, book, current, real) if real else _in_own(adoption, book, current)


def stands_for(copy: Current, real: Current) -> bool:
    """Whether an arm of the real scenario sends all that the copy's baseline does."""
    if not (copy.scenario and real.scenario and (sent := requests_of(copy.scenario, BASELINE))):
        return False
    return any(sent <= requests_of(real.scenario, arm) for arm in real.scenario.arms)


def _in_own(adoption: Adoption, book: Notebook, current: Current) -> Fate:
    if not (baseline := current.baseline_fingerprint):
        return Fate(adoption, "edited")
    if baseline in book.baselines_with(adoption):
        return Fate(adoption, "as_adopted")
    tested = book.finding_of.get(adoption.finding)
    if tested and current.fingerprint == tested.fingerprint and not adoption.cell:
        return Fate(adoption, "waiting" if adoption.by_hand else "dropped")
    found = {"all"} if baseline.runs == adoption.fingerprint.runs else set()
    found = found or set(_presence(adoption, tested, current))
    if found == {"none"}:
        return Fate(adoption, "dropped")
    return Fate(adoption, "kept" if found == {"all"} else "edited", _checked_by(book, current))


def to_try_again(hypothesis: Hypothesis) -> NextStep:
    """For a dropped fix, whose [proposed] table its adoption removed."""
    if real := hypothesis.copied_from:
        said = "Its own file is only a copy. Put the change back in the real one, or {do}."
        return NextStep("measure", said, real)
    said = "To try it again, write its change under [proposed] in its file, and {do}."
    return NextStep("test", said, hypothesis.id)


def _in_real(adoption: Adoption, book: Notebook, copy: Current, real: Current) -> Fate:
    """The copy keeps the change whatever the user does, so it counts only while it is true."""
    if not real.scenario:
        return Fate(adoption, "edited")
    own, is_true = _in_own(adoption, book, copy), stands_for(copy, real)
    if not adoption.wrote:  # No edit is on record to look for.
        return own if is_true or own.name == "waiting" else _in_own(adoption, book, real)
    # Of two arms, the one that was never at fault sends the same as the fixed copy.
    if is_true and own.is_exact and len(real.scenario.arms) == 1:
        return own
    sections = sections_of(toned(adoption.difference))
    found = {_in_real_file(x, sections.get(x, []), adoption, real) for x in adoption.wrote}
    if found == {"none"}:
        return Fate(adoption, "dropped")
    # An earlier release noted only those of the real files that it wrote.
    left = [real.files | adoption.files, *(x.files for x in book.adoption if x.at > adoption.at)]
    is_as_left = any(real.files.items() <= files.items() for files in left)
    if found == {"all"} and (is_as_left or (is_true and own.is_exact)):
        return Fate(adoption, "as_adopted")
    checked_by = _checked_by(book, real) or (own.checked_by if is_true else None)
    return Fate(adoption, "kept" if found == {"all"} else "edited", checked_by)


def _in_real_file(name: str, lines: list[Line], adoption: Adoption, real: Current) -> Presence:
    """How much the real scenario still sends of the change to one of its files."""
    assert real.scenario
    path, is_a_scenario = real.scenario.root / name, _is_a_scenario(name)
    if name not in real.files:
        return "some" if is_a_scenario else presence_in(_wording(real.scenario), lines)
    baseline, *others = (arm.settings.paths for arm in real.scenario.arms.values())
    is_anothers = path not in baseline and any(path in each for each in others)
    if is_anothers and presence_in(_wording(real.scenario), lines) == "none":
        return "none"
    if real.files[name] == adoption.files.get(name):
        return "all"
    if is_a_scenario:  # Any other list has the lines that open and close one.
        lines = [x for x in lines if not x[0].endswith("= [") and x[0][2:].strip() != "]"]
    try:
        return presence_in(read_text(path), lines, whole_lines=is_a_scenario)
    except InputError:  # It has gone since the scenario was read.
        return "some"


def _wording(scenario: Scenario) -> str:
    """The baseline's system prompt and its cases' messages, wherever they are written."""
    arm = scenario.arms[BASELINE]
    said = (x for case in scenario.written_cases.values() for x in messages(arm, case).values())
    return "\n".join([arm.system, *said])


def _presence(adoption: Adoption, tested: Finding | None, current: Current) -> Iterator[Presence]:
    """How much is left of its change to each file or prompt."""
    assert current.scenario
    arm = current.scenario.arms[BASELINE]
    prompts = {"System prompt": arm.system, "Template": arm.template or ""}
    for heading, lines in sections_of(toned(adoption.difference)).items():
        if heading in adoption.wrote:
            yield _in_file(heading, lines, adoption, tested, current)
        elif heading in prompts and not adoption.by_hand:
            yield presence_in(prompts[heading], lines)
        else:  # An edit by hand is recorded as it changed a request, which no file spells out.
            yield "some"


def _in_file(
    name: str, lines: list[Line], adoption: Adoption, tested: Finding | None, current: Current
) -> Presence:
    assert current.scenario
    baseline, *others = current.scenario.arms.values()
    path = current.scenario.root / name
    is_anothers = any(path in arm.settings.paths for arm in others)
    if name not in current.files or (is_anothers and path not in baseline.settings.paths):
        # The text may have moved to another file, as it does when a later fix is adopted.
        prompts = f"{baseline.system}\n{baseline.template or ''}"
        return "some" if _is_a_scenario(name) else presence_in(prompts, lines)
    if current.files[name] == adoption.files.get(name):
        return "all"
    if tested and current.files[name] == tested.files.get(name):
        return "none"
    if _is_a_scenario(name) and not any(tone == "added" for _, tone in lines):
        return "some"  # Its new value was there already, under [proposed].
    try:
        return presence_in(read_text(path), lines, whole_lines=_is_a_scenario(name))
    except InputError:  # It has gone since the scenario was read.
        return "some"


def _checked_by(book: Notebook, current: Current) -> str | None:
    """The latest batch that measured today's baseline, or whose winner it is."""
    measured = (
        (x, x.batch)
        for x in book.findings
        if x.stop in ("finished", "decided") and not (x.is_void or x.exploratory or x.arm)
    )
    won = (
        (x, book.finding_of[x.finding].batch) for x in book.adoption if x.finding in book.finding_of
    )
    ran: list[tuple[Finding | Adoption, str]] = [*won, *measured]
    baselines = (current.baseline_fingerprint, current.base and current.base.fingerprint)
    # A fix's file may grade otherwise than the file that it extends, as `improve`'s does.
    runs = {each.runs for each in baselines if each}
    for entry, batch in reversed(ran):
        if entry.fingerprint.runs in runs:
            shared = entry.files.keys() & current.files.keys()
            if all(entry.files[name] == current.files[name] for name in shared):
                return batch
    return None


def _is_a_scenario(name: str) -> bool:
    return PurePath(name).suffix == ".toml"
