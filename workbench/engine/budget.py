"""The caps that a batch spends under: the investigation's, its scenario's and its own."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from workbench.common.errors import InputError
from workbench.common.money import ZERO, Cap, Spend
from workbench.common.places import NOTEBOOK, with_slashes
from workbench.common.text import parse_toml, read_text
from workbench.common.validation import checked
from workbench.engine.accounts import Spending, recorded
from workbench.engine.file_watch import Stamp, stamp_of
from workbench.engine.specification import Specification
from workbench.notebook import file as notebook
from workbench.notebook.entries import Notebook, TopUp
from workbench.scenario.schema import Experiment
from workbench.store import batches, ledger
from workbench.store.batches import Batch
from workbench.store.database import Store

_KEYS = ("budget_usd", "budget_runs")

NO_CAP = (
    f"Only its scenarios' caps limit this investigation. `workbench topup {NOTEBOOK} 5` caps all "
    "of them together at $5."
)

Whose = Literal["investigation", "scenario", "batch", "run"]  # Whose cap it is.


@dataclass(frozen=True)
class Budget:
    """What a batch may spend. The stored batch says from which account."""

    own_cap: Cap  # On this batch alone, or on all that one command with `--budget-usd` started.
    shared: bool  # Whether it spends from its scenario's cap, as other batches do.


@dataclass(frozen=True)
class Limit:
    """A cap, and what is spent or reserved under it."""

    whose: Whose
    cap: Cap
    spend: Spend

    @property
    def left(self) -> Decimal:
        return self.cap.left(self.spend)


def cap_of(names: Collection[str], experiment: Experiment, book: Notebook) -> Cap:
    """The cap in a scenario's file, with the top-ups under any of its names."""
    topups = _topups(names, book)
    usd, runs = experiment.budget_usd, experiment.budget_runs
    return Cap(
        None if usd is None else usd + sum((topup.usd for topup in topups), ZERO),
        None if runs is None else runs + sum(topup.runs for topup in topups),
    )


def investigation_cap(book: Notebook) -> Cap:
    """The notebook's `budget_usd` and its top-ups. If it has no such key, they are the cap."""
    amounts = [topup.usd for topup in _topups([NOTEBOOK], book)]
    amounts += [] if book.budget_usd is None else [book.budget_usd]
    return Cap(sum(amounts, ZERO) if amounts else None)


def _topups(names: Collection[str], book: Notebook) -> list[TopUp]:
    paths = set(map(_as_path, names))
    return [each for each in book.topup if _as_path(each.scenario) in paths]


def _as_path(account: str) -> Path:
    # A person may write the scenario's path as ./guard.toml, or with backslashes.
    return Path(with_slashes(account))


class Caps:
    """The caps as a running batch must obey them, while their files may be edited or vanish.

    A lower budget in the scenario or the notebook is obeyed at once, and a higher one by the next
    batch. A file that is missing or half edited changes nothing: what it last said stands.
    """

    def __init__(
        self, store: Store, batch: Batch, specification: Specification | None, budget: Budget
    ) -> None:
        """With no specification there is no scenario, and so no cap of a scenario's."""
        self._store, self._batch, self._budget = store, batch, budget
        self._specification, self._notebook = specification, Notebook()
        self._scenario = specification.scenario if specification else None
        self._experiment = self._scenario.experiment if self._scenario else Experiment()
        is_joint = specification and specification.options.budget_usd
        self._together = batch.together if is_joint else None
        self._stamps: dict[Path, Stamp | None] = {}
        self._names, self._file_is_gone = {batch.account}, False
        self._spent_elsewhere: dict[str, tuple[str, Spend]] = {}
        self._of_scenario = Limit("scenario", Cap(), Spend())  # With only the spend elsewhere.
        self._of_investigation = Limit("investigation", Cap(), Spend())
        if batch.in_investigation:
            self._take_in(notebook.read(store.root))

    @property
    def any_in_dollars(self) -> bool:
        caps = (self._of_investigation.cap, self._of_scenario.cap, self._budget.own_cap)
        return any(cap.usd is not None for cap in caps)

    def limits(self) -> list[Limit]:
        """Each cap that there is. Call it in the transaction that reserves under them."""
        store, found = self._store, []
        if (whole := self._of_investigation).cap != Cap():
            found.append(replace(whole, spend=whole.spend + ledger.committed_in_all(store)))
        if (own := self._of_scenario).cap != Cap():
            if self._file_is_gone:  # It may have been renamed, and be running under that name too.
                self._names |= batches.accounts_like(store, self._batch)
            found.append(replace(own, spend=own.spend + ledger.committed(store, *self._names)))
        if self._budget.own_cap != Cap():
            spend = ledger.committed_by(store, self._batch.id, self._together)
            found.append(Limit("batch", self._budget.own_cap, spend))
        return found

    def refresh(self) -> None:
        """Reads the files again if any has been written, which takes one `stat` of each to see."""
        if not self._batch.in_investigation:
            return
        if self._stamps and all(_stamp(file) == then for file, then in self._stamps.items()):
            return
        self._stamps = {}
        # The folder may have been renamed, and the store knows where it went.
        root, scenario = self._store.folder.parent, self._scenario
        if scenario and self._budget.shared and not scenario.capped_per_batch:
            file = root / scenario.file.relative_to(scenario.root)
            with suppress(InputError):
                self._lower_to(self._budget_in(file))
            self._file_is_gone = not file.exists()
        self._stamps[root / NOTEBOOK] = stamp = _stamp(root / NOTEBOOK)
        book = self._notebook
        with suppress(InputError):
            book = notebook.read(root) if stamp else book
        self._take_in(book)

    def _budget_in(self, file: Path) -> Experiment:
        """Reads only the budget, which must be obeyed even if the rest of the file is broken."""
        given: dict[str, Any] = {}
        while (file := file.resolve()) not in self._stamps:
            self._stamps[file] = _stamp(file)
            try:
                table = parse_toml(read_text(file), file)
            except InputError:
                break
            given = {key: table[key] for key in _KEYS if key in table} | given
            if isinstance(extends := table.get("extends"), str):
                file = file.parent / Path(with_slashes(extends)).expanduser()
        return checked(Experiment, given, file)

    def _lower_to(self, edited: Experiment) -> None:
        both = (self._experiment, edited)
        lowest = {key: _lowest(getattr(each, key) for each in both) for key in _KEYS}
        self._experiment = self._experiment.model_copy(update=lowest)

    def _take_in(self, book: Notebook) -> None:
        """Updates the caps and the spend from the notebook as it is now.

        Money stays spent even if its finding vanishes, as when another branch is checked out.
        """
        lowest = _lowest([book.budget_usd, self._notebook.budget_usd])
        self._notebook = book = book.model_copy(update={"budget_usd": lowest})
        ledger.catch_up(self._store, recorded(book))
        if run := self._specification:
            spending = Spending(self._store, book, run.scenario, run.digests)
            self._names |= spending.names
            found = spending.elsewhere
        else:
            stored = ledger.by_batch(self._store)
            found = {uid: ("", x) for uid, x in recorded(book).items() if uid not in stored}
        for uid, (account, spend) in found.items():
            _, known = self._spent_elsewhere.get(uid, (account, spend))
            self._spent_elsewhere[uid] = account, spend.or_larger(known)
        elsewhere = self._spent_elsewhere.values()
        own = sum((spend for account, spend in elsewhere if account in self._names), Spend())
        if self._budget.shared:
            self._of_scenario = Limit("scenario", cap_of(self._names, self._experiment, book), own)
        cap = investigation_cap(book)
        self._of_investigation = Limit(
            "investigation",
            self._of_investigation.cap if cap.usd is None else cap,
            sum((spend for _, spend in elsewhere), Spend()),
        )


def _lowest(limits: Iterable[Any]) -> Any:
    return min((limit for limit in limits if limit is not None), default=None)


def _stamp(file: Path) -> Stamp | None:
    try:
        return stamp_of(file)
    except OSError:
        return None
