"""The part of the runs screen that its actions use. The screen imports them, and they this."""

from workbench.investigation.labels import Labelled
from workbench.investigation.run_record import RunRecord
from workbench.procedures.measure import measured_arm
from workbench.store.search import Filter
from workbench.tui.screens.reading import ReadingScreen
from workbench.tui.widgets.run_page import RunPage


class BaseRunsScreen(ReadingScreen[None]):
    """Holds the list's filter, the selected run, and the page that shows it."""

    def __init__(self, wanted: Filter) -> None:
        super().__init__()
        self.filter = wanted
        self.record: RunRecord | None = None
        self.labelled = Labelled()
        self.just_labelled: int | None = None
        self.page = RunPage(classes="box")

    def can_filter_by_arm(self, batch: int | None) -> bool:
        """Whether this batch, or every batch, stores its runs under their arms' true names."""
        every = self.app.shown.investigation.batches if self.app.shown.investigation else []
        return not any(measured_arm(each) for each in every if batch in (None, each.id))

    def narrow(self, wanted: Filter) -> None:
        """Lists only the runs that match."""
        raise NotImplementedError

    def selected(self) -> int | None:
        """The id of the run under the cursor, which `record` may not have caught up with."""
        raise NotImplementedError

    async def move_on(self) -> None:
        """Reads the labels again, and selects the next reply that has none."""
        raise NotImplementedError

    def refresh_list(self) -> None:
        """Reads the runs and their labels again, and keeps the selection."""
        raise NotImplementedError
