"""Writes a search's leader as an ordinary hypothesis, with a scenario file of its own."""

from collections.abc import Collection
from contextlib import suppress

from workbench.common.errors import InputError
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.procedures.improve.proposals.candidate import Candidate
from workbench.procedures.improve.target import keys_to_build_on, with_candidate
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.writing.editing import cases_as_written
from workbench.scenario.writing.new_files import NewFiles, Table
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
    written = load_scenario(searched.file)
    folder, keys = keys_to_build_on(written, case)
    files = NewFiles.named_after(f"improve {batch.name}", folder, searched.root)
    if reworded := with_candidate(searched, leader).arms[PROPOSED].rewordings:
        keys |= _with_a_template(written, keys, reworded, files)
    keys[PROPOSED] = leader.change.as_table(searched.arms[BASELINE], files, files.file.stem)
    copied = f" It has its own copy of the cases of {searched.file.name}." * ("case" in keys)
    with files.saved(keys, f"The leader of the search {batch.name}.{copied}") as made:
        return notebook.add_hypothesis(leader.claim, made, written if reworded else None), made


def _with_a_template(
    written: Scenario, keys: Table, names: Collection[str], files: NewFiles
) -> Table:
    """The keys that move these cases' prompt into a `template`, which one arm can then change."""
    prompt = written.written_cases[next(iter(names))].prompt or ""
    own = {"prompt": None, "prompt_file": None}
    cases = keys.get("case") or cases_as_written(written).values()
    return {
        "template": files.add("prompts", f"input before {files.file.stem}", ".md", prompt),
        "case": [table | own if table["name"] in names else table for table in cases],
    }
