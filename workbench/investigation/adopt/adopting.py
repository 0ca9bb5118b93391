"""Adopts a supported hypothesis: makes its proposed arm the baseline, and notes that."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from workbench.common.atomic import write_atomically
from workbench.common.doubts import Doubt
from workbench.common.errors import InputError, LateError
from workbench.common.fingerprints import Fingerprint
from workbench.common.next_steps import NextStep
from workbench.common.places import name_within
from workbench.common.text import saved_like, shown
from workbench.engine.specification import Options, specify
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.adopt.by_hand import (
    added_replacements,
    edits_by_hand,
    fingerprint_once_edited,
)
from workbench.investigation.adopt.originals import original_of
from workbench.investigation.adopt.rewrites import (
    CannotWrite,
    Rewrite,
    rewrites_for,
    rewrites_in,
    without_proposed,
)
from workbench.investigation.authoring.answers import scenario_files
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Investigation, read_investigation
from workbench.notebook import file as notebook
from workbench.notebook.entries import Adoption, Notebook, now
from workbench.scenario.difference import Line, arm_difference, text_difference
from workbench.scenario.fingerprint import Digests, fingerprint_of_arm
from workbench.scenario.loading.layers import arms_of, read_layers
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store import history
from workbench.store.database import Store

_KEPT_LINES, _KEPT_CHARS = 60, 500
_IN_THE_PROGRAM = (
    "Make the change in your program first. This scenario has only a copy of its prompt, from a "
    "log. Then bring the copy up to date:"
)


@dataclass(frozen=True)
class Proposal:
    """What adopting a hypothesis would do. With no rewrites or edits, it is only noted."""

    standing: Standing = field(compare=False)
    scenario: Scenario = field(compare=False)
    finding: str  # The uid of the finding that supports it.
    winner: Fingerprint  # Of the baseline alone, once it sends what the winner sent.
    rewrites: list[Rewrite] = field(default_factory=list)
    by_hand: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list, compare=False)
    is_noticed: bool = True  # Whether Workbench can tell when the edits by hand have been made.
    # The entry that already records it, if there is one.
    noted: Adoption | None = None

    @property
    def removes_proposed(self) -> bool:
        """Whether it takes the [proposed] table out of the scenario's file."""
        return any(each.path == self.scenario.file for each in self.rewrites)

    @property
    def difference(self) -> list[Line]:
        """The change to each file, or else to the request."""
        if self.by_hand:
            return arm_difference(self.scenario)
        lines: list[Line] = []
        for each in (each for each in self.rewrites if each.is_prompt):
            lines.append((name_within(self.scenario.root, each.path), "heading"))
            old, new = each.old_text, each.new_text
            if old.endswith("\n") and new.endswith("\n"):  # That is no empty last line.
                old, new = old[:-1], new[:-1]
            lines += text_difference(old, new)
        return lines


def propose(root: Path, name: str) -> Proposal:
    """Works out the adoption, and changes nothing. Raises InputError if there can be none."""
    investigation = read_investigation(root)
    standing = investigation.standing(name)
    scenario, finding = _supported(standing)
    name = standing.hypothesis.id
    if standing.adopted or standing.stale:
        if not (standing.adopted or _baseline_is_the_winner(standing, scenario)):
            raise InputError(
                f"{name}'s finding is stale: {', '.join(standing.changed)} changed since.",
                NextStep("test", "Undo that, or {do} and adopt it if it is still supported.", name),
            )
        baseline = fingerprint_of_arm(scenario, BASELINE)
        noted = standing.adoption if standing.adopted else None
        return Proposal(standing, scenario, finding, baseline, noted=noted)
    if PROPOSED not in scenario.arms:
        raise scenario.error(f"it has one arm, so {name} proposes no change to adopt.")
    proposal = Proposal(standing, scenario, finding, fingerprint_of_arm(scenario, PROPOSED))
    if proposal.winner == fingerprint_of_arm(scenario, BASELINE):
        raise scenario.error(f"its arms send the same, so {name} has no change to adopt.")
    original = original_of(standing, scenario)
    if scenario.experiment.system_is_a_copy or _differs_in_settings(scenario, proposal.winner):
        return _left_to_a_person(proposal, original)
    doubts: list[Doubt] = []
    try:
        rewrites = rewrites_for(scenario)
        if original:
            real, doubts = rewrites_in(original, scenario)
            rewrites = real + [replace(each, is_prompt=False) for each in rewrites]
    except CannotWrite as why:
        raise _refusal(proposal, str(why), original) from None
    for each in (each for each in rewrites if each.is_prompt):
        doubts += _doubts(each.path, investigation, original or scenario)
    return replace(proposal, rewrites=rewrites + without_proposed(scenario), doubts=doubts)


def adopt(proposal: Proposal) -> Adoption:
    """Writes the files and the notebook's entry. If any step fails, nothing has changed."""
    if proposal.noted:
        return proposal.noted
    root, name = proposal.scenario.root, proposal.standing.hypothesis.id
    written: list[Rewrite] = []

    # It runs under the notebook's lock, so two adoptions cannot both build on the old baseline.
    def write(_: Notebook) -> Adoption:
        if propose(root, name) != proposal:
            raise InputError(f"{name}'s files changed while you read the difference. Start again.")
        for each in proposal.rewrites:
            _write(each)
            written.append(each)
        return _entry(proposal, _as_adopted(proposal))

    try:
        return notebook.append(root, write)
    except BaseException:
        _put_back(written)
        raise


def _supported(standing: Standing) -> tuple[Scenario, str]:
    """Its scenario and the uid of its finding, unless that is no success."""
    name, finding = standing.hypothesis.id, standing.finding
    if not standing.current.scenario:
        raise InputError(str(standing.current.error))
    if standing.live:
        raise InputError(f"{name} is being tested, as {standing.live.name}. Wait for its finding.")
    if standing.conclusion and (voiding := standing.conclusion.voided_by):
        raise InputError(
            f"{name}'s test was void, so it cannot be adopted. {voiding[0].text}",
            voiding[0].next_step,
        )
    if standing.status != "supported" or not finding:
        step = None if standing.status == "eliminated" else NextStep("test", "{Do} first.", name)
        raise InputError(
            f"{name} is {standing.status.replace('_', ' ')}, and only a supported hypothesis can "
            "be adopted.",
            step,
        )
    return standing.current.scenario, finding.uid


def _left_to_a_person(proposal: Proposal, original: Scenario | None) -> Proposal:
    """The proposal for a change of settings, or of a program's own prompt."""
    scenario, standing = proposal.scenario, proposal.standing
    noted = standing.adoption if standing.left_to_do else None
    proposal = replace(proposal, by_hand=_edits(scenario, original), noted=noted)
    if not added_replacements(scenario):
        return proposal
    if edited := fingerprint_once_edited(scenario):
        return replace(proposal, winner=edited)
    doubt = Doubt(
        "adoption_unnoticed",
        "The words to replace do not stand exactly once in the command's `files`, so Workbench "
        f"cannot tell when you have made this edit, and {standing.hypothesis.id} will not read as "
        "adopted.",
        next_step=NextStep("measure", "To check the edited program, {do}."),
    )
    return replace(proposal, doubts=[doubt], is_noticed=False)


def _edits(scenario: Scenario, original: Scenario | None) -> list[str]:
    edits = edits_by_hand(scenario)
    if scenario.experiment.system_is_a_copy:
        edits.insert(0, _IN_THE_PROGRAM)
    if original:
        real = name_within(scenario.root, original.file)
        edits.append(f"That file is only a copy, so make the same change to {real} or its prompts.")
    return edits


def _differs_in_settings(scenario: Scenario, winner: Fingerprint) -> bool:
    """Whether the baseline would still differ from the winner if it had the winner's prompts."""
    old, new = scenario.arms[BASELINE], scenario.arms[PROPOSED]
    reworded = replace(scenario, arms={BASELINE: replace(new, settings=old.settings)})
    try:
        return fingerprint_of_arm(reworded, BASELINE) != winner
    except InputError:  # The winner's prompt needs a value that the baseline lacks.
        return True


def _baseline_is_the_winner(standing: Standing, scenario: Scenario) -> bool:
    """Whether someone has given the baseline the very requests that won, with the same graders."""
    uid = standing.finding and standing.finding.uid
    if not (batch := next((each for each in standing.batches if each.uid == uid), None)):
        return False
    with closing(Store(scenario.root, create=False)) as store:
        won = history.requests_of(store, batch.id, PROPOSED)
    as_both = replace(scenario, arms=dict.fromkeys((BASELINE, PROPOSED), scenario.arms[BASELINE]))
    today = specify(as_both, batch.design.mode, Options(rule=batch.design.rule))
    sent = {today.digests.request_of(as_both, BASELINE, case) for case in scenario.cases}
    tested, now_tested = (
        {(case.name, case.kind, case.graders) for case in design.cases}
        for design in (batch.design, today.design)
    )
    return bool(won) and won <= sent and tested == now_tested


def _refusal(proposal: Proposal, why: str, original: Scenario | None = None) -> InputError:
    name = proposal.standing.hypothesis.id
    lines = [
        f"{name}'s prompt cannot be written for you, because {why}. Nothing was changed.",
        *_edits(proposal.scenario, original),
        f"Then adopt {name} again, to note that the baseline has it.",
    ]
    return InputError("\n".join(lines))


def _doubts(path: Path, investigation: Investigation, scenario: Scenario) -> Iterator[Doubt]:
    root = investigation.root
    name = name_within(root, path)
    if not path.is_relative_to(root):
        yield Doubt("outside_folder", f"{name} lies outside the investigation's folder.")
    files = {*scenario_files(root), *(x.scenario for x in investigation.notebook.hypothesis)}
    others = sorted(x for x in files if root / x != scenario.file and _sends(root / x, path))
    if others:
        yield Doubt(
            "shared_prompt",
            f"{name} is also used by {', '.join(others)}, whose findings will be stale.",
        )
    for batch in investigation.batches:
        if (batch.alive or batch.unfinished) and name in batch.files:
            yield Doubt(
                "blocks_resume",
                f"{batch.name} has not finished, and cannot be resumed once {name} changes.",
            )


def _sends(file: Path, prompt: Path) -> bool:
    """Whether an arm of the scenario in `file` names the prompt. It reads no cases."""
    with suppress(InputError):
        return any(prompt in arm.paths for arm in arms_of(read_layers(file))[0].values())
    return False


def _write(rewrite: Rewrite) -> None:
    try:
        write_atomically(rewrite.path, saved_like(rewrite.before, rewrite.new_text).encode())
    except OSError as error:
        raise InputError(
            f"{shown(rewrite.path)} cannot be written: {error.strerror}. Nothing was changed.",
            file=rewrite.path,
        ) from None


def _as_adopted(proposal: Proposal) -> Scenario:
    """The scenario, read again to make sure that the new files send what the winner sent."""
    if not proposal.rewrites:
        return proposal.scenario
    try:
        scenario = load_scenario(proposal.scenario.file)
    except InputError as error:
        raise _refusal(proposal, f"the scenario would not load ({error})") from None
    if fingerprint_of_arm(scenario, BASELINE) != proposal.winner:
        raise _refusal(proposal, "the baseline would still not run exactly as the winner did")
    return scenario


def _entry(proposal: Proposal, adopted: Scenario) -> Adoption:
    lines = [line[:_KEPT_CHARS] for line, _ in proposal.difference]
    if len(lines) > _KEPT_LINES:
        lines[_KEPT_LINES:] = ["  … and more"]
    return Adoption(
        hypothesis=proposal.standing.hypothesis.id,
        finding=proposal.finding,
        wrote=[
            name_within(adopted.root, each.path) for each in proposal.rewrites if each.is_prompt
        ],
        by_hand=proposal.by_hand,
        difference="\n".join(lines),
        at=now(),
        fingerprint=proposal.winner,
        files=Digests(adopted).files(),
    )


def _put_back(written: list[Rewrite]) -> None:
    stuck = []
    for each in written:
        try:
            write_atomically(each.path, each.before)
        except OSError as error:
            stuck.append(f"{shown(each.path)} ({error.strerror})")
    if stuck:
        raise LateError(
            f"The adoption failed, and the old text could not be put back in {', '.join(stuck)}. "
            "Restore it from version control, or adopt again."
        )
