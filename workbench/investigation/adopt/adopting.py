"""Adopts a supported hypothesis or a grid's cell: makes that arm the baseline, and notes that."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from workbench.common.atomic import write_atomically
from workbench.common.doubts import Doubt
from workbench.common.errors import InputError, LateError
from workbench.common.fingerprints import Fingerprint, digest
from workbench.common.next_steps import NextStep
from workbench.common.places import name_within
from workbench.common.text import read_text, saved_like, shown, words
from workbench.engine.specification import Options, specify
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.adopt.by_hand import (
    added_replacements,
    as_shipped,
    edited_program,
    edits_by_hand,
    fingerprint_once_edited,
    is_plain_text,
)
from workbench.investigation.adopt.carrying import Carry, carries, carry_over, left_behind
from workbench.investigation.adopt.cells import MeasuredCell, measured_cell
from workbench.investigation.adopt.originals import original_of
from workbench.investigation.adopt.rewrites import (
    CannotWrite,
    Rewrite,
    changed_settings,
    program_rewrites,
    rewrites_for,
    rewrites_in,
    unpriced,
)
from workbench.investigation.adoptions import real_scenario, stands_for
from workbench.investigation.authoring.answers import scenario_files
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.scenarios import Scenarios
from workbench.investigation.state import Investigation, read_investigation
from workbench.investigation.subjects import cell_like
from workbench.notebook import file as notebook
from workbench.notebook.entries import Adoption, Notebook, now
from workbench.scenario.difference import (
    KEPT_CHARS,
    Line,
    arm_difference,
    first_lines,
    text_difference,
    undoes,
)
from workbench.scenario.fingerprint import Digests, fingerprint_of_arm
from workbench.scenario.loading.layers import arms_of, read_layers
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.writing.arm_keys import SYSTEM, TEMPLATE, Key, changed_keys, keys_of
from workbench.scenario.writing.arm_merge import ArmContent
from workbench.scenario.writing.editing import Place
from workbench.store import history
from workbench.store.database import Store

_IN_THE_PROGRAM = (
    "Make the change in your program first. This scenario has only a copy of its prompt, from a "
    "log. Then bring the copy up to date:"
)


@dataclass(frozen=True)
class Proposal:
    """What an adoption would do. With no rewrites or edits, it is only noted."""

    subject: Standing | MeasuredCell = field(compare=False)
    scenario: Scenario = field(compare=False)  # The winner is its proposed arm.
    finding: str  # The uid of the finding that supports it.
    winner: Fingerprint  # Of the baseline alone, once it sends what the winner sent.
    rewrites: list[Rewrite] = field(default_factory=list)
    by_hand: list[str] = field(default_factory=list)
    carries: list[Carry] = field(default_factory=list)
    earlier: list[Standing] = field(default_factory=list, compare=False)  # Adopted, and in force.
    doubts: list[Doubt] = field(default_factory=list, compare=False)
    is_noticed: bool = True  # Whether Workbench can tell when the edits by hand have been made.
    # The entry that already records it, if there is one.
    noted: Adoption | None = None
    replaced: str | None = None  # For a grid's cell: the one that the baseline is now.

    @property
    def standing(self) -> Standing | None:
        return self.subject if isinstance(self.subject, Standing) else None

    @property
    def cell(self) -> MeasuredCell | None:
        return self.subject if isinstance(self.subject, MeasuredCell) else None

    @property
    def name(self) -> str:
        subject = self.subject
        return subject.hypothesis.id if isinstance(subject, Standing) else f"`{subject.name}`"

    @property
    def is_done(self) -> bool:
        """Whether it is adopted already, so that there is nothing to ask."""
        return bool(self.noted) and not self.by_hand

    @property
    def removes_proposed(self) -> bool:
        """Whether it takes the [proposed] table out of the scenario's file."""
        table = Place(self.scenario.file, (PROPOSED,))
        return any(place == table for each in self.rewrites for place, _ in each.edits)

    @property
    def written(self) -> list[Rewrite]:
        """The rewrites of the real baseline."""
        return [each for each in self.rewrites if each.is_real]

    @property
    def repointed(self) -> set[Key]:
        """The keys that will name the winner's prompt files, in place of the baseline's own."""
        paths = {place.path for each in self.written for place, _ in each.edits}
        return {key for key in (SYSTEM, TEMPLATE) if paths & {key, (BASELINE, *key)}}

    @property
    def difference(self) -> list[Line]:
        """The change to each file, and to the request if no prompt file shows that."""
        if self.by_hand:
            return arm_difference(self.scenario)
        lines: list[Line] = []
        for each in self.written:
            lines.append((name_within(self.scenario.root, each.path), "heading"))
            old, new = each.old_text, each.new_text
            if old.endswith("\n") and new.endswith("\n"):  # That is no empty last line.
                old, new = old[:-1], new[:-1]
            lines += text_difference(old, new)
        for key, heading in ((SYSTEM, "System prompt"), (TEMPLATE, "Template")):
            if key in self.repointed:
                old, new = (getattr(arm, key[0]) or "" for arm in self.scenario.arms.values())
                lines += [(heading, "heading"), *text_difference(old, new)]
        return lines


def propose(root: Path, name: str, cell: str | None = None) -> Proposal:
    """Works out the adoption, and changes nothing. Raises InputError if there can be none.

    `name` is a hypothesis, or a grid's batch. Of that, `cell` is adopted, or else its choice.
    """
    investigation = read_investigation(root)
    if measured := measured_cell(investigation, name, cell):
        return _of_a_cell(measured, investigation)
    standing = investigation.standing(name)
    if other := standing.part_of:
        raise InputError(
            f"{standing.hypothesis.id}'s change is already adopted, as part of {other.subject}."
        )
    scenario, finding = _supported(standing)
    name = standing.hypothesis.id
    if standing.adopted or standing.stale:
        if not (standing.adopted or _baseline_is_the_winner(standing, scenario)):
            cause = f"{name}'s finding is stale: {', '.join(standing.changed)} changed since."
            if standing.dropped:
                cause += " The baseline no longer has its change."
            raise InputError(
                cause,
                standing.to_test
                if standing.is_merged
                else NextStep(
                    "test", "Undo that, or {do} and adopt it if it is still supported.", name
                ),
            )
        baseline = fingerprint_of_arm(scenario, BASELINE)
        noted = standing.adoption if standing.adopted else None
        return Proposal(standing, scenario, finding, baseline, noted=noted)
    if PROPOSED not in scenario.arms:
        raise scenario.error(f"it has one arm, so {name} proposes no change to adopt.")
    proposal = Proposal(standing, scenario, finding, fingerprint_of_arm(scenario, PROPOSED))
    if proposal.winner == fingerprint_of_arm(scenario, BASELINE):
        raise scenario.error(f"its arms send the same, so {name} has no change to adopt.")
    return _with_changes(proposal, investigation, original_of(standing, scenario))


def _of_a_cell(cell: MeasuredCell, investigation: Investigation) -> Proposal:
    scenario = cell.against_the_baseline
    proposal = Proposal(cell, scenario, cell.finding.uid, fingerprint_of_arm(scenario, PROPOSED))
    if len({ArmContent.of(arm, scenario.file).digest for arm in scenario.arms.values()}) == 1:
        earlier = (x for x in investigation.notebook.adoption if x.finding == proposal.finding)
        return replace(proposal, noted=next((x for x in earlier if x.cell == cell.name), None))
    cell.refuse_if_stale()
    proposal = replace(proposal, replaced=cell_like(cell.grid, cell.grid, BASELINE))
    return _with_changes(proposal, investigation, None)


def _with_changes(
    proposal: Proposal, investigation: Investigation, original: Scenario | None
) -> Proposal:
    """The proposal with all that is to be written, or else with the edits to make by hand."""
    scenario, program = proposal.scenario, edited_program(proposal.scenario)
    _refuse_the_old_price(proposal)
    is_a_copy = scenario.experiment.system_is_a_copy
    if is_a_copy or program is None or not all(map(is_plain_text, program)):
        return _left_to_a_person(proposal, original, program)
    if program:
        proposal = replace(proposal, winner=fingerprint_once_edited(scenario, program))
    doubts, winner = list(_of_settings(scenario)), as_shipped(scenario)
    shipped = replace(scenario, arms={**scenario.arms, PROPOSED: winner})
    try:
        real, more = rewrites_in(original, scenario) if original else ([], [])
        real += program_rewrites(scenario, program)

        def planned(removed: set[Place]) -> tuple[list[Rewrite], list[Carry]]:
            own = rewrites_for(scenario, winner, removed)
            rewrites = _with_copies(real, own) if original else real + own
            return rewrites, carries(shipped, rewrites, investigation.standings)

        rewrites, others = planned(set())
        # The winner's own [proposed] table can go only with those of the files that it extends.
        if removed := {table for each in others for table in each.removed}:
            rewrites, others = planned(removed)
    except CannotWrite as why:
        raise _refusal(proposal, str(why), original) from None
    earlier = [each for each in investigation.standings if each.adopted and each.adoption]
    proposal = replace(proposal, rewrites=rewrites, carries=others, earlier=earlier)
    doubts += [*more, *_left_unused(proposal)]
    its_files = [each.file for each in (scenario, original) if each]
    doubts += _doubts([each.path for each in proposal.written], investigation, its_files)
    return replace(proposal, doubts=doubts)


def _refuse_the_old_price(proposal: Proposal) -> None:
    """In the baseline, the old model's price would pass for the new one's, with no warning."""
    old, new = (set(unpriced(arm.settings)) for arm in proposal.scenario.arms.values())
    if not (keys := sorted(new - old)):
        return
    where = "in its table in the [grid]" if proposal.cell else "under [proposed]"
    raise proposal.scenario.error(
        f"the model of {proposal.name} has no listed price, so later runs would be counted at the "
        f"`price` of the old one. Add `{'.'.join(keys[0])} = {{ input = …, output = … }}` {where}, "
        "in USD per million tokens, and adopt it again."
    )


def _with_copies(real: list[Rewrite], copies: list[Rewrite]) -> list[Rewrite]:
    """The rewrites of the original, and those that keep its copies in step."""
    paths = {each.path for each in real}
    return real + [replace(each, is_real=False) for each in copies if each.path not in paths]


def adopt(proposal: Proposal) -> tuple[Adoption, list[Carry]]:
    """Writes the files and the notebook's entry. If any step fails, nothing has changed.

    It returns the entry, and what became of the other fixes.
    """
    if proposal.noted:
        return proposal.noted, []
    root, cell = proposal.scenario.root, proposal.cell
    asked = (cell.finding.batch, cell.name) if cell else (proposal.name, None)
    written: list[Rewrite] = []
    carried: list[Carry] = []
    undo = ExitStack()

    # It runs under the notebook's lock, so two adoptions cannot both build on the old baseline.
    def write(_: Notebook) -> Adoption:
        if propose(root, *asked) != proposal:
            raise InputError(
                f"{proposal.name}'s files changed while you read the difference. Start again."
            )
        for each in proposal.rewrites:
            _write(each)
            written.append(each)
        _as_adopted(proposal)
        carried.extend(carry_over(proposal.carries, undo))
        return _entry(proposal, _as_adopted(proposal), carried)

    try:
        with undo:
            return notebook.append(root, write), carried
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
            f"{name} is {words(standing.status)}, and only a supported hypothesis can be adopted.",
            step,
        )
    return standing.current.scenario, finding.uid


def _left_to_a_person(
    proposal: Proposal, original: Scenario | None, program: dict[Path, str] | None
) -> Proposal:
    """The proposal for a change in a program's code. `program` has its texts once it is made."""
    scenario, standing = proposal.scenario, proposal.standing
    noted = standing.adoption if standing and standing.left_to_do else None
    proposal = replace(proposal, by_hand=_edits(scenario, original), noted=noted)
    if program:
        return replace(proposal, winner=fingerprint_once_edited(scenario, program))
    if not added_replacements(scenario):
        return proposal
    doubt = Doubt(
        "adoption_unnoticed",
        "The words to replace do not stand exactly once in the program's `files`, so Workbench "
        f"cannot tell when you have made this edit, and {proposal.name} will not read as adopted. "
        "It can for a later fix, if `files` lists the file that holds the prompt.",
        next_step=NextStep("measure", "To check the edited program, {do}."),
    )
    return replace(proposal, doubts=[doubt], is_noticed=False)


def _of_settings(scenario: Scenario) -> Iterator[Doubt]:
    """What a person must know of the settings that are written."""
    old, new = scenario.arms[BASELINE].settings, as_shipped(scenario).settings
    if any(key[0] == "gateway" for key in changed_settings(old, new, scenario.file)):
        yield Doubt(
            "only_in_tests",
            "Only tests pass through the gateway. To ship this setting, make the same change in "
            "your program.",
        )


def _left_unused(proposal: Proposal) -> Iterator[Doubt]:
    old, new = (arm.settings for arm in proposal.scenario.arms.values())
    files: dict[Key, list[Path]] = {
        SYSTEM: old.system,
        TEMPLATE: [old.template] if old.template else [],
    }
    unused = {file for key in proposal.repointed for file in files[key]} - set(new.paths)
    if names := sorted(name_within(proposal.scenario.root, file) for file in unused):
        yield Doubt(
            "only_in_tests",
            f"The baseline will no longer send {', '.join(names)}, which is left as it is. If your "
            "program reads it, point the program at the winner's prompt too.",
        )


def _edits(scenario: Scenario, original: Scenario | None) -> list[str]:
    edits = edits_by_hand(scenario)
    if scenario.experiment.system_is_a_copy:
        edits.insert(0, _IN_THE_PROGRAM)
    if original:
        real = name_within(scenario.root, original.file)
        edits.append(f"That file is only a copy, so make the same change to {real} or its prompts.")
    return edits


def _baseline_is_the_winner(standing: Standing, scenario: Scenario) -> bool:
    """Whether someone has given the baseline the very requests that won, with the same graders."""
    if standing.real and (standing.dropped or not stands_for(standing.current, standing.real)):
        return False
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
    name = proposal.name
    lines = [
        f"{name}'s change cannot be written for you, because {why}. Nothing was changed.",
        *_edits(proposal.scenario, original),
        f"Then adopt {name} again, to note that the baseline has it.",
    ]
    return InputError("\n".join(lines))


def _doubts(paths: list[Path], investigation: Investigation, own: list[Path]) -> Iterator[Doubt]:
    """What depends on the files that are to be written, besides the fix's `own` scenarios."""
    root = investigation.root
    files = {*scenario_files(root), *(x.scenario for x in investigation.notebook.hypothesis)}
    files -= {name_within(root, each) for each in (*own, *paths)}
    users: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for path in paths:
        name = name_within(root, path)
        if not path.is_relative_to(root):
            yield Doubt("outside_folder", f"{name} lies outside the investigation's folder.")
        if others := tuple(sorted(x for x in files if _reads(root / x, path))):
            users[others].append(name)
        for batch in investigation.batches:
            if (batch.alive or batch.unfinished) and name in batch.files:
                yield Doubt(
                    "blocks_resume",
                    f"{batch.name} has not finished, and cannot be resumed once {name} changes.",
                )
    for others, names in users.items():
        yield Doubt(
            "shared_prompt",
            f"{' and '.join(names)} {'is' if len(names) == 1 else 'are'} also used by "
            f"{', '.join(others)}, whose findings will be stale.",
        )


def _reads(file: Path, path: Path) -> bool:
    """Whether the scenario in `file` extends `path`, or has an arm that names it."""
    with suppress(InputError):
        layers = read_layers(file)
        if any(path == layer.path for layer in layers):
            return True
        return any(path in arm.paths for arm in arms_of(layers)[0].values())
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
    # A fingerprint covers neither prices nor the names of secrets.
    got, wanted = scenario.arms[BASELINE].settings, as_shipped(proposal.scenario).settings
    differing = changed_keys(keys_of(got, scenario.file), keys_of(wanted, scenario.file))
    if differing or fingerprint_of_arm(scenario, BASELINE) != proposal.winner:
        raise _refusal(proposal, "the baseline would still not run exactly as the winner did")
    return scenario


def _entry(proposal: Proposal, adopted: Scenario, carried: list[Carry]) -> Adoption:
    lines = [line[:KEPT_CHARS] for line, _ in first_lines(proposal.difference)]
    # If the fix was tested on copies, its scenario does not cover the real files.
    real = real_scenario(
        proposal.standing.hypothesis if proposal.standing else None, Scenarios(adopted.root)
    )
    originals = {
        name_within(adopted.root, each.path): digest(read_text(each.path))
        for each in proposal.written
        if real
    } | (real.files if real else {})
    return Adoption(
        hypothesis=proposal.standing.hypothesis.id if proposal.standing else None,
        cell=proposal.cell.name if proposal.cell else None,
        replaced=proposal.replaced,
        finding=proposal.finding,
        wrote=[name_within(adopted.root, each.path) for each in proposal.written],
        by_hand=proposal.by_hand,
        included=[each.identity for each in carried if each.is_included and not each.why_not],
        not_carried={each.identity: left_behind(each.file) for each in carried if each.why_not},
        difference="\n".join(lines),
        at=now(),
        fingerprint=proposal.winner,
        on_top_of=dict(_built_on(proposal)),
        files=originals | Digests(adopted).files(),
    )


def _built_on(proposal: Proposal) -> Iterator[tuple[str, Fingerprint]]:
    """Once the files are written: each earlier adoption that they keep, and its new baseline."""
    today = Scenarios(proposal.scenario.root)
    for each in proposal.earlier:
        baseline = today.get(each.hypothesis.scenario).baseline_fingerprint
        if not (each.adoption and baseline and baseline != each.current.baseline_fingerprint):
            continue
        if not undoes(proposal.difference, each.adoption.difference):
            yield each.adoption.finding, baseline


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
