"""A race's result for a terminal: its table, then each rival's finding."""

from collections.abc import Iterator

from rich.console import RenderableType

from workbench.procedures.race.result import RaceResult
from workbench.report.race import COLUMNS, race_footing, race_rows
from workbench.report.terminal import COLOURS, indented, table, text


def race_lines(race: RaceResult) -> Iterator[RenderableType]:
    yield text(race.headline(), "bold")
    yield ""
    grid = table(*COLUMNS, right=(1, 3, 4))
    for rival, (*cells, status) in zip(race.rivals, race_rows(race), strict=True):
        grid.add_row(*map(text, cells), text(status, COLOURS.get(rival.status or "", "")))
    yield grid
    yield text(race_footing(race), "dim")
    for rival in race.rivals:
        batch = rival.result.batch
        yield ""
        yield text(f"{rival.hypothesis} ({batch.name}) {batch.claim or ''}", "bold")
        yield indented(text(rival.result.summary))
        if not batch.ran_to_its_end:
            yield indented(text(batch.result.why_stopped, "yellow"))
