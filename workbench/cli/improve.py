"""Starts a search for a fix, and says first what it can show."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.cli.output import confirm, say
from workbench.common.doubts import Doubt, doubts_json
from workbench.common.errors import InputError
from workbench.common.text import read_text
from workbench.engine.specification import Options
from workbench.investigation.running.orders import RunFile
from workbench.investigation.running.pending import NewBatch
from workbench.procedures.improve.outlook import SearchOutlook, outlook_of
from workbench.procedures.improve.procedure import Improve


@dataclass(frozen=True)
class SearchOrder:
    file: Path
    prompts: Sequence[Path]
    case: str | None
    options: Options
    says_outlook: bool = False

    def prepare(self) -> list[NewBatch]:
        search = Improve.trying(self.prompts, self.case)
        (pending,) = RunFile(search, self.file, self.options).prepare()
        if self.says_outlook:
            say(" ".join(_outlook(pending, self.prompts).sentences))
        return [pending]


def _outlook(pending: NewBatch, prompts: Sequence[Path]) -> SearchOutlook:
    return outlook_of(pending.setup, [read_text(file) for file in prompts])


def show_plan(file: Path, prompts: Sequence[Path], options: Options, as_json: bool) -> None:
    if len(options.cases) > 1:
        raise InputError("A search mends one case. Give `--case` once.")
    case = next(iter(options.cases), None)
    (pending,) = SearchOrder(file, prompts, case, replace(options, cases=[])).prepare()
    outlook, doubts = _outlook(pending, prompts), list(pending.doubts)
    try:
        asyncio.run(pending.check())
    except InputError as error:  # A plan is of use before there is a key or a checked judge.
        doubts.append(Doubt("no_access", str(error)))
    said = "\n".join([*outlook.sentences, *(f"Warning: {doubt}" for doubt in doubts)])
    confirm(said, outlook.json() | doubts_json(doubts), as_json)
