"""Keeps a confirmed answer: as a scenario, and as a hypothesis whose finding is the fresh runs.

The scenario stands alone, beside the case that was searched.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import BaseModel

from workbench.common.places import name_within
from workbench.notebook import file as notebook
from workbench.notebook.file import add_hypothesis
from workbench.procedures.blame.parts.settings import MODEL_KEYS
from workbench.procedures.blame.pieces import Draft, Pieces
from workbench.procedures.blame.result import BlameResult
from workbench.procedures.finding import finding_of
from workbench.procedures.gate.scenarios import listed_price
from workbench.procedures.gate.sides import as_template
from workbench.scenario.fingerprint import Digests
from workbench.scenario.model import Arm, Case, Scenario
from workbench.scenario.rows.cases import ROW_KEYS
from workbench.scenario.settings import InheritedPrice, ModelKeys
from workbench.scenario.writing.editing import cases_as_written
from workbench.scenario.writing.new_files import NewFiles, Table, case_file, free_path, mark_for
from workbench.steps.recording import SUFFIX, recording_text
from workbench.store import batches
from workbench.store.database import Store


def keep_answer(store: Store, result: BlameResult, pieces: Pieces, *, as_hypothesis: bool) -> None:
    batch, found = result.batch, result.answer
    if batch.exploratory and as_hypothesis:
        raise pieces.scenario.error("its graders changed during the search, so that is no finding.")
    draft = pieces.draft(found)
    with written_scenario(pieces, draft, f"blame {batch.name} {found.case}") as made:
        if as_hypothesis:
            _add(store, result, draft, made, pieces.scenario)
    if found.smallest:
        smallest = replace(found.smallest, file=name_within(store.root, made.file))
        batches.update(store, batch.id, details=asdict(replace(found, smallest=smallest)))


def _add(
    store: Store, result: BlameResult, draft: Draft, made: Scenario, searched: Scenario
) -> None:
    """Adds the hypothesis. Its finding replaces the batch's own, so the cost counts once."""
    found = result.answer
    tested = set(found.trials[0].with_) - set(found.trials[0].without)
    claim = result.wording.claim([each for each in found.culprits if each.number in tested])
    hypothesis = add_hypothesis(claim[0].upper() + claim[1:], made, searched)
    digests = Digests(made)
    settled = {
        "hypothesis": hypothesis.id,
        "status": "supported",
        "summary": f"Supported: on fresh runs, {draft.evidence}, more than chance explains.",
        "fingerprint": digests.fingerprint(),
        "files": digests.files(),
        "cases": draft.findings,
    }
    notebook.append(store.root, finding_of(result).model_copy(update=settled))
    batches.update(store, result.batch.id, hypothesis=hypothesis.id, claim=hypothesis.claim)


@contextmanager
def written_scenario(pieces: Pieces, draft: Draft, name: str) -> Iterator[Scenario]:
    """Writes the draft's files and loads them. They are taken away again if that is refused."""
    scenario = pieces.scenario
    holder = case_file(scenario)
    if not holder.is_relative_to(scenario.root):
        raise scenario.error("its cases lie outside this investigation, where nothing is written.")
    mark = mark_for(scenario.root)
    files = _BlameFiles(pieces, draft, free_path(holder.parent, name, ".toml", mark), mark)
    with files.saved(files.keys(), draft.header) as made:
        if _test_in(made) != _test_in(_as_drafted(scenario, draft)):
            raise scenario.error("it does not hold the case and settings that were searched.")
        yield made


def _as_drafted(scenario: Scenario, draft: Draft) -> Scenario:
    cases = scenario.cases if draft.cases[0].in_dataset else tuple(draft.cases)
    return replace(scenario, arms=draft.arms, cases=cases)


def _test_in(scenario: Scenario) -> list[object]:
    """What each arm sends for each case, and how that is graded."""
    digests = Digests(scenario)
    sent: list[object] = []
    for case in scenario.cases:
        for each in (scenario.request(arm, case) for arm in scenario.arms):
            sent.append((each.system, each.turns, each.follow_ups, digests.graders(case)))
    return sent


class _BlameFiles(NewFiles):
    def __init__(self, pieces: Pieces, draft: Draft, file: Path, mark: str) -> None:
        copies = free_path(file.parent, file.stem, "", mark)
        super().__init__(file, {folder: copies / name for folder, name in pieces.temporary.items()})
        self.mark, self._pieces, self._draft = mark, pieces, draft
        case, arms = pieces.case, draft.arms.values()
        from_git = pieces.scenario.copies and (case.prompt_file or case.turn_files)
        sent = [(x.worded(case).prompt, x.worded(case).turns) for x in arms]
        # Arms can differ in their messages only by each having a `template`.
        self._by_template = bool(from_git) or any(x != (case.prompt, case.turns) for x in sent)

    def keys(self) -> Table:
        """The new scenario's keys. The files that they name are planned on the way."""
        experiment = self._pieces.scenario.experiment
        keys = experiment.model_dump(include=experiment.model_fields_set)
        if keys.pop("rule", "sequential") != "sequential":
            keys.pop("runs", None)
        arms = {name: self._arm(name, arm) for name, arm in self._draft.arms.items()}
        shared = _shared_keys(list(arms.values()))
        if len(arms) > 1:
            for name, table in arms.items():
                keys[name] = {key: value for key, value in table.items() if key not in shared}
        return shared | keys | {"case": [self._case(case) for case in self._draft.cases]}

    def _arm(self, name: str, arm: Arm) -> Table:
        settings, case = arm.settings, self._pieces.case
        # An arm that is the user's own keeps to the user's files, so that it follows their edits.
        is_own = len(self._draft.arms) == 1 and not self._pieces.scenario.copies
        texts = set() if is_own else {"system", "template"}
        inlined = set() if is_own or settings.installs_skills else {"skills"}
        table = self.table(settings, {"vars", *texts, *inlined})
        table["vars"] = self.vars(settings.vars) or None
        if arm.system and not is_own:
            table["system"] = [self._prompt(name, ".md", arm.system + "\n")]
        if self._by_template:
            table["template"] = self._prompt(f"{name} input", *as_template(arm, case))
        elif arm.template is not None and not (is_own or case.ends_in_an_input):
            table["template"] = self._prompt(f"{name} input", ".md", arm.template)
        return table

    def _case(self, case: Case) -> Table:
        """The searched case's own table, with what the draft has changed."""
        old = self._pieces.case
        table = cases_as_written(self._pieces.scenario).get(old.written_name, {})
        if case.kind != old.kind:  # These are for the kind that it was.
            table = table | dict.fromkeys(("min_effect", "max_drop", "defect_rate"))
        if case.defect_rate != old.defect_rate:
            table = table | {"defect_rate": case.defect_rate}
        table = table | {"name": case.verdict_name, "kind": case.kind}
        if not case.in_dataset and (case.row or case.vars != old.vars):
            table |= dict.fromkeys(ROW_KEYS)
            table["vars"] = self.vars(case.vars) or None
            if any(image.from_value for image in case.images):
                table["images"] = self.images(case.images)
        if self._by_template:
            table |= dict.fromkeys(("prompt", "prompt_file", "turns"))
        elif (case.prompt, case.turns) != (old.prompt, old.turns):
            table |= {"prompt": case.prompt, "prompt_file": None, "turns": case.turns or None}
        if case.overrides != old.overrides:
            table["fixture"] = self.path(case.overrides["fixture"])
        if case.graders != old.graders:
            graders = zip(table.get("graders", ()), old.graders, strict=False)
            table["graders"] = [written for written, spec in graders if spec in case.graders]
        if case.replay and not case.replay.file:
            text = recording_text(case.replay.steps)
            table["recording"] = self.add("recordings", self.file.stem, SUFFIX, text)
            table["live_from"] = case.replay.live_from
        return table

    def table(self, table: BaseModel, without: Collection[str] = ()) -> Table:
        keys = super().table(table, without)
        if isinstance(table, ModelKeys):
            if isinstance(table.price, InheritedPrice) and listed_price(table):
                del keys["price"]  # It was another model's, and the listed one was used.
            if table.model_file:
                keys["model"] = self.path(table.model_file)
        return keys

    def _prompt(self, words: str, suffix: str, text: str) -> str:
        return self.add("prompts", f"{words} {self.file.stem}", suffix, text)


def _shared_keys(arms: list[Table]) -> Table:
    """What all arms have alike. The keys that say which model answers are not parted."""
    shared = {key: value for key, value in arms[0].items() if arms[-1].get(key) == value}
    if any(arms[0].get(key) != arms[-1].get(key) for key in MODEL_KEYS):
        return {key: value for key, value in shared.items() if key not in MODEL_KEYS}
    return shared
