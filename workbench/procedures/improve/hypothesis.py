"""Writes a search's leader as an ordinary hypothesis, with a scenario file of its own."""

from contextlib import suppress

from workbench.common.errors import InputError
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.notebook.file import add_hypothesis
from workbench.procedures.improve.proposals.candidate import Candidate
from workbench.procedures.improve.target import keys_to_build_on
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.writing.new_files import NewFiles, free_path, mark_for
from workbench.store.batches import Batch


def keep_leader(
    searched: Scenario, case: str | None, leader: Candidate, batch: Batch
) -> tuple[Hypothesis, Scenario]:
    """Adds the hypothesis, unless an earlier search or a batch that was cut off has added it."""
    for each in (x for x in notebook.read(searched.root).hypothesis if x.claim == leader.claim):
        with suppress(InputError):
            known = load_scenario(searched.root / each.scenario)
            if Digests(known).fingerprint() == batch.fingerprint:
                return each, known
    folder, keys = keys_to_build_on(load_scenario(searched.file), case)
    mark = mark_for(searched.root)
    files = NewFiles(free_path(folder, f"improve {batch.name}", ".toml", mark), mark=mark)
    keys[PROPOSED] = leader.change.as_table(searched.arms[BASELINE], files, files.file.stem)
    copied = f" It has its own copy of the cases of {searched.file.name}." * ("case" in keys)
    with files.saved(keys, f"The leader of the search {batch.name}.{copied}") as made:
        return add_hypothesis(leader.claim, made), made
